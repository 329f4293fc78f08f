"""Decides what kind each column is, and reads columns of a known kind."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from adanet_keras.data import categories, dates, images, numbers
from adanet_keras.data.cells import Cells
from adanet_keras.data.coded import Values, possible
from adanet_keras.data.examples import MISSING_DATE
from adanet_keras.data.options import DataOptions
from adanet_keras.data.schema import Column, listing
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError

ROW_ID = "a different value in every row"
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|row.?(id|no|num|number)?|unnamed: \d+)"
    r"|.*[a-z]I[dD]"
)
_REMEMBERED_STRAYS = 100


class ColumnReader:
    """Reads the columns of one table.

    Attributes:
        notes: what the user should know about the columns read so far.
        unreadable: the rows whose image could not be read.
    """

    def __init__(self, table: Table, options: DataOptions) -> None:
        self.notes: list[str] = []
        self.unreadable: set[int] = set()
        self.marks = numbers.DecimalMarks(table, options.decimal_mark)
        self._options = options

    def infer(self, name: str, cells: Cells, kind: str | None = None) -> tuple[Column, Values]:
        """A training column and its values, as `kind` or else as whatever it looks like."""
        kind = kind or cells.declared
        if cells.holds_arrays and kind is None:
            kind = "image" if images.are_pixels(cells.values) else "tensor"
        if kind == "image":
            column = Column(name, kind, images.image_shape(name, cells, self._options.image_size))
            return column, self.read(column, cells)
        if kind == "tensor":
            column = Column(name, kind, np.shape(cells.values)[1:] or (1,))
            return column, self.read(column, cells)
        _check_single_values(name, cells)
        if kind == "date" or (kind is None and dates.could_be_dates(cells)):
            values, strays, order = dates.read_dates(name, cells, self._options.date_order)
            column = Column(name, "date", date_order=order)
            if kind or are_few(strays, values[values != MISSING_DATE]):
                return self._remember(column, strays, values), values
        elif kind == "number" or (
            kind is None and numbers.could_be_numbers(cells) and not numbers.are_codes(cells)
        ):
            mark, unit = self.marks.of(name, cells), numbers.shared_unit(cells)
            values, strays = numbers.read_numbers(cells, mark, unit)
            column = Column(name, "number", decimal_mark=mark, unit=unit)
            present = values[~np.isnan(values)] if strays else values
            if kind or are_few(strays, present):
                return self._remember(column, strays, values), self._finite(name, values)
            if not unit and len(present) > strays.total() and len(np.unique(present)) > 2:
                self.notes.append(
                    f"Column {name!r} mixes numbers with {listing(strays, 3)}, so it is not read "
                    f"as numbers. To change that, pass --column_types={name}:number."
                )
        return self._infer_words(name, cells, kind)

    def read(self, column: Column, cells: Cells) -> Values:
        """The values of a column whose kind is settled."""
        name = column.name
        if column.kind == "image":
            values, unreadable = images.read_images(name, cells, column.shape)
            self.unreadable.update(unreadable)
            return values
        if column.kind == "tensor":
            return _read_tensors(column, cells)
        _check_single_values(name, cells)
        if column.kind == "number":
            mark = self.marks.of(name, cells, column.decimal_mark)
            values, strays = numbers.read_numbers(cells, mark, column.unit)
            values = self._finite(name, values)
        elif column.kind == "date":
            order = self._options.date_order or column.date_order
            values, strays, _ = dates.read_dates(name, cells, order)
        else:
            words = categories.read_words(name, cells, column.aliases)
            return words if column.kind == "category" else np.asarray(words)
        if strays:
            new = Counter({word: n for word, n in strays.items() if word not in column.aliases})
            self._report(column, new, values)
        return values

    def _infer_words(self, name: str, cells: Cells, kind: str | None) -> tuple[Column, Values]:
        aliases = categories.kept_markers(cells)
        known = dict.fromkeys(categories.categories(cells, aliases))
        distinct = [word for word in known if word]
        if kind is None:
            rows = len(cells)
            if "" in known:
                rows = cells.counts[[bool(word) for word in cells.words]].sum()
            kind = "text" if distinct and categories.is_free_text(distinct, rows) else "category"
        if kind == "category":
            aliases |= categories.pandas_aliases(known)
            if alike := categories.near_duplicates(distinct):
                self.notes.append(f"Column {name!r} has {listing(alike)} as separate categories.")
        column = Column(name, kind, has_gaps="" in known, aliases=aliases)
        return column, self.read(column, cells)

    def _remember(self, column: Column, strays: Counter[str], values: Values) -> Column:
        """Words that counted as missing in training do so later without a further warning."""
        self._report(column, strays, values)
        common = strays.most_common(_REMEMBERED_STRAYS)
        aliases = {word: "" for word, _ in common}
        return replace(column, has_gaps=not is_present(possible(values)).all(), aliases=aliases)

    def _report(self, column: Column, strays: Counter[str], values: np.ndarray) -> None:
        if not strays:
            return
        if not is_present(values).any():
            raise InputError(
                f"Column {column.name!r} must hold {column.kind}s. Received: {listing(strays, 3)}"
            )
        self.notes.append(
            f"Column {column.name!r} holds {column.kind}s, except for {strays.total():,} cell(s) "
            f"that count as missing: {listing(strays, 3)}."
        )

    def _finite(self, name: str, values: Values) -> Values:
        if not np.isinf(possible(values)).any():
            return values
        infinite = np.isinf(values)
        count = np.count_nonzero(infinite)
        self.notes.append(f"Column {name!r} has {count:,} infinite value(s), read as missing.")
        return np.where(infinite, np.nan, values)


def are_few(strays: Counter[str], present: np.ndarray) -> bool:
    """Whether words among numbers or dates are slips and placeholders, not categories."""
    if not strays:
        return True
    distinct, rows = len(np.unique(present)), strays.total()
    rare = rows <= max(1, 0.05 * len(present)) and len(strays) <= max(1, distinct / 4)
    return distinct > 1 and (rare or distinct >= 20 * len(strays))


def is_present(values: np.ndarray) -> np.ndarray:
    """Which numbers, dates or words are not missing."""
    if values.dtype.kind == "f":
        return ~np.isnan(values)
    return values != ("" if values.dtype == object else MISSING_DATE)


def reason_to_leave_out(column: Column, cells: Cells, values: Values) -> str | None:
    """Why nothing can be learned from a column, if that is so."""
    if column.shape:
        return None
    # The first rows usually show that it varies.
    for part in map(np.asarray, (values[:100], values)):
        present = is_present(part)
        if present.any() and (part != part[0]).any():
            break
    else:
        return "constant" if present.any() else "empty"
    if column.kind == "category" and len(cells.words) == len(values):
        return ROW_ID if len(set(values.words)) == len(values) else None
    if column.kind == "number" and _ID_NAME.fullmatch(column.name):
        whole = np.array_equal(values, np.rint(values))
        return "row id" if whole and len(np.unique(values)) == len(values) else None
    return None


def _check_single_values(name: str, cells: Cells) -> None:
    if cells.holds_arrays:
        raise InputError(f"Column {name!r} must hold one value a row. Received: arrays or images")


def _read_tensors(column: Column, cells: Cells) -> np.ndarray:
    values = np.asarray(cells.values)
    if values.dtype.kind not in "biuf" or (values.shape[1:] or (1,)) != column.shape:
        raise InputError(
            f"Column {column.name!r} must hold numeric arrays of one shape, {list(column.shape)}. "
            f"Received: {values.dtype} of shape {list(values.shape[1:])}"
        )
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=False).reshape(-1, *column.shape)
    if not np.isfinite(values).all():
        raise InputError(
            f"The arrays in column {column.name!r} must be finite. Received: NaN or infinity"
        )
    return values
