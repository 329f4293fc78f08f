"""A source too large for memory: read once onto the disk, and sampled evenly from there."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from adanet_keras.data import limits
from adanet_keras.data.scratch import scratch_file, within_disk
from adanet_keras.data.table import Table, join_tables

_MOST_SAMPLED = 500_000
_MOST_NOTES = 10


class Chunks:
    """A source's tables, in a file of this process's own.

    One reading is all there is, because a shuffled dataset gives other rows the second time.

    Attributes:
        checksum: Of every cell.
    """

    def __init__(self, tables: Iterable[Table]) -> None:
        self.rows = self.checksum = self._size = self._count = 0
        self._file = scratch_file(self)
        self._columns: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self._first_rows: dict[str, dict[str, int]] = {}
        for table in tables:
            self._keep(table)

    def sample(self, size: float) -> tuple[Table, np.ndarray]:
        """Returns about this many bytes of rows drawn at random, and their positions.

        A class that the draw misses gets one row too.
        """
        count = int(np.clip(size * self.rows / self._size, 1, min(self.rows, _MOST_SAMPLED)))
        positions = np.sort(np.random.default_rng(0).choice(self.rows, count, replace=False))
        table = join_tables(list(self.select(positions, among=True)))
        missed = []
        for name, first_rows in self._first_rows.items():
            absent = first_rows.keys() - set(table.labels[name].words)
            # Many absent values are those of a quantity, whose sample they would skew.
            if len(first_rows) <= limits.MAX_CLASSES and len(absent) <= max(100, count / 20):
                missed += [first_rows[word] for word in absent]
        if missed:
            positions = np.union1d(positions, missed)
            table = join_tables(list(self.select(positions, among=True)))
        return replace(table, notes=tuple(self._notes)[-_MOST_NOTES:]), positions

    def select(self, positions: np.ndarray, among: bool) -> Iterator[Table]:
        """Yields the rows that are among these sorted positions, or else those that are not."""
        self._file.seek(0)
        start = 0
        for _ in range(self._count):
            table: Table = pickle.load(self._file)
            first, last = np.searchsorted(positions, [start, start + len(table)])
            chosen = np.full(len(table), not among)
            chosen[positions[first:last] - start] = among
            start += len(table)
            if chosen.any():
                yield table.take(np.flatnonzero(chosen)).with_columns(self._columns)

    def _keep(self, table: Table) -> None:
        with within_disk():
            pickle.dump(replace(table, notes=()), self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        for cells in table.every_column:
            self.checksum = zlib.crc32(cells.content(), self.checksum)
        for name, cells in table.labels.items():
            first_rows = self._first_rows.setdefault(name, {})
            if len(first_rows) <= limits.MAX_CLASSES and not cells.holds_arrays:
                for code, row in zip(*np.unique(cells.codes, return_index=True), strict=True):
                    first_rows.setdefault(cells.words[code], self.rows + row)
        self._columns |= dict.fromkeys(table.columns)
        self._notes |= dict.fromkeys(table.notes)
        self.rows, self._size = self.rows + len(table), self._size + table.size
        self._count += 1
