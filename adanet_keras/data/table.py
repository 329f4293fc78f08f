"""Raw columns by name, as every source delivers them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from adanet_keras.cores import on_threads
from adanet_keras.data import limits
from adanet_keras.data.assembly import join_cells
from adanet_keras.data.cells import Cells, spell, threads_for
from adanet_keras.data.schema import listing
from adanet_keras.errors import InputError


@dataclass(frozen=True)
class Table:
    """Columns of equal length.

    Attributes:
        labels: label columns that the source itself sets apart.
        names: the file that each row came from.
        positional: the columns had no names of their own.
        delimiter: the field separator, if this was a text file.
    """

    columns: dict[str, Cells]
    labels: dict[str, Cells] = field(default_factory=dict)
    weights: Cells | None = None
    names: np.ndarray | None = None
    positional: bool = False
    delimiter: str | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        limits.check_columns(len(self.columns))
        rows = len(self)
        for name, cells in (*self.columns.items(), *self.labels.items(), ("weights", self.weights)):
            if cells is not None and len(cells) != rows:
                raise InputError(
                    f"Every column, the labels and the weights must have the same {rows:,} rows. "
                    f"Received: {len(cells):,} in {name!r}"
                )

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @property
    def every_column(self) -> list[Cells]:
        weights = [] if self.weights is None else [self.weights]
        return [*self.columns.values(), *self.labels.values(), *weights]

    @property
    def size(self) -> int:
        return sum(cells.size for cells in self.every_column)

    def with_columns(self, names: Iterable[str]) -> "Table":
        """Has these columns, in this order. Those that it lacks are empty."""
        empty = Cells(np.broadcast_to(np.array(None), len(self)))
        return replace(self, columns={name: self.columns.get(name, empty) for name in names})

    def with_cells(self, every_column: Iterable[Cells], **changes: Any) -> "Table":
        """Has these in place of its own `every_column`."""
        new = iter(every_column)
        columns = {name: next(new) for name in self.columns}
        labels = {name: next(new) for name in self.labels}
        return replace(self, columns=columns, labels=labels, weights=next(new, None), **changes)

    def take(self, rows: np.ndarray) -> "Table":
        names = None if self.names is None else self.names[rows]
        return self.with_cells((cells.take(rows) for cells in self.every_column), names=names)

    def noting(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, note))

    def find(self, wanted: Sequence[Any], role: str, others: Iterable[str] = ()) -> list[str]:
        """This table's name for each wanted column, or an error that names the absent ones.

        Letter case and then punctuation are overlooked where only one column fits. A column that
        is exactly one of `others` is never taken for a differently spelled one.
        """
        if all(name in self.columns for name in wanted):
            return list(wanted)
        names = [spell(name) for name in wanted]
        found = {name: name for name in names if name in self.columns}
        for simplify in (str.casefold, bare_name):
            free: dict[str, list[str]] = {}
            for name in self.columns.keys() - {*found.values(), *others}:
                free.setdefault(simplify(name), []).append(name)
            for name in names:
                if name not in found and len(free.get(simplify(name), ())) == 1:
                    found[name] = free.pop(simplify(name))[0]
        if absent := [name for name in names if name not in found]:
            raise InputError(
                f"The data must have the {role} column{'s' * (len(absent) > 1)} {listing(absent)}. "
                f"Received the columns: {listing(self.columns, 30)}"
            )
        return [found[name] for name in names]


def join_tables(tables: Sequence[Table]) -> Table:
    """The tables' rows, end to end."""
    first = tables[0]
    if len(tables) == 1:
        return first
    names = dict.fromkeys(name for table in tables for name in table.columns)
    tables = [table.with_columns(names) for table in tables]
    weights = [table.weights for table in tables if table.weights is not None]
    columns = [[table.columns[name] for table in tables] for name in names]
    joined = on_threads(join_cells, columns, threads_for(sum(map(len, tables))))
    return replace(
        first,
        columns=dict(zip(names, joined, strict=True)),
        labels={name: join_cells([t.labels[name] for t in tables]) for name in first.labels},
        weights=join_cells(weights) if weights else None,
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def bare_name(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def column_names(header: Iterable[Any]) -> list[str]:
    """Distinct, trimmed names. Blanks and repeats are named as `pandas.read_csv` names them."""
    given = [spell(name) or f"Unnamed: {position}" for position, name in enumerate(header)]
    limits.check_columns(len(given))
    taken = set(given)
    if len(taken) == len(given):
        return given
    names: dict[str, None] = {}
    for name in given:
        unique, repeat = name, 0
        while unique in names or (repeat and unique in taken):
            repeat += 1
            unique = f"{name}.{repeat}"
        names[unique] = None
    return list(names)
