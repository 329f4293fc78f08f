"""Finds the table in a sheet: its header below any title, and its rows above any total."""

import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from adanet_keras.cores import on_all_cores, usable_cores
from adanet_keras.data import numbers
from adanet_keras.data.cells import MANY_ROWS, Cells, spell
from adanet_keras.data.repeats import Repeats
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table, bare_name

SEARCHED_ROWS = 50
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")


def find_header(rows: Sequence[Sequence[Any]], expected: Sequence[str]) -> tuple[int, int]:
    """The header's index among the first rows, and how many of the expected names it holds.

    It is the first of the rows with the most such names that is more than half filled.
    """
    wanted = {bare_name(part) for name in expected for part in (name, *name.split(","))}
    filled = [[word for cell in row if (word := spell(cell))] for row in rows]
    width = np.median([len(row) for row in filled if row] or [0])
    scores: list[tuple[int, bool, bool]] = []
    for row in filled:
        found = len(wanted.intersection(bare_name(word) for word in row if len(word) < 1000))
        scores.append((found, 2 * len(row) > width, bool(row)))
        if found and scores[-1][1] and 2 * found >= len(wanted):
            break
    best = max(scores)
    return scores.index(best), best[0]


def drop_filler(table: Table, request: Request, continued: bool = False) -> Table:
    """Drops blank rows, repeats of the header and a last row of totals.

    Where any feature may be missing, a blank row is a row to predict like any other. A
    `continued` table lacks the earlier rows that its totals count.
    """
    columns = request.schema.columns if request.schema and request.predicting else ()
    if len(table.columns) < 2 or (columns and all(column.has_gaps for column in columns)):
        return table
    if len(table) > MANY_ROWS:  # The first column is needed now. Other cores get on with the next.
        on_all_cores(Cells.parse, table.every_column[: usable_cores()])
    for kind, words in (("blank row(s)", repeat("")), ("repeat(s) of the header", table.columns)):
        if len(rows := _rows_of(table, words)):
            table = table.take(np.delete(np.arange(len(table)), rows))
            table = table.noting(f"Skipped {len(rows):,} {kind}.")
    if len(table) > 2 and _ends_in_totals(table, continued):
        return table.take(np.arange(len(table) - 1)).noting("Skipped the last row, of totals.")
    return table


def _rows_of(table: Table, words: Iterable[str]) -> np.ndarray:
    """The rows that hold just these words."""
    pairs = zip(table.columns.values(), words, strict=False)
    rows = _rows_with(*next(pairs))
    for cells, word in pairs:
        if len(rows):
            rows = rows[_rows_with(cells.take(rows), word)]
    return rows


def _rows_with(cells: Cells, word: str) -> np.ndarray:
    if not isinstance(cells, Repeats) and cells.plain_numbers is not None:
        if not word and cells.values.null_count:
            return np.flatnonzero(cells.values.is_null())
    elif not cells.holds_arrays and word in cells.words:
        return np.flatnonzero(cells.spread(np.array([each == word for each in cells.words])))
    return np.zeros(0, int)


def _ends_in_totals(table: Table, continued: bool) -> bool:
    last = [cells.last() for cells in table.columns.values()]
    if not any(map(_TOTAL.fullmatch, last)):
        return False
    for cells in table.columns.values():
        for mark in ".,":
            values = np.asarray(numbers.read_numbers(cells, mark)[0])
            above, total = np.nansum(values[:-1]), values[-1]
            if total and np.isclose(above, total, rtol=1e-4, atol=0):
                return True
            if continued and 0 < above < total:
                return True
    return False
