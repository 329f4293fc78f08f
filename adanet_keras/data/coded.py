"""A column that repeats as a few values and an index, so that work is done once for each value."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

Values = Any  # A NumPy array, or `Coded`.


@dataclass(frozen=True, eq=False)
class Coded:
    """Stands for the array `words[codes]`, of strings or numbers. A word may come twice, or never.

    Unlike `pandas.Categorical`, it costs next to nothing to make for a single row.
    """

    words: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, column: Values) -> Self:
        """Takes an array of strings too."""
        if isinstance(column, cls):
            return column
        codes, words = pd.factorize(column)
        return cls(words, codes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    @property
    def dtype(self) -> np.dtype:
        return self.words.dtype

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice | int) -> Any:
        codes = self.codes[rows]
        return Coded(self.words, codes) if codes.ndim else self.words[codes]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.words.take(self.codes)

    def joined(self, separator: str) -> memoryview:
        """The rows' words with a separator between them, in UTF-8."""
        words = pa.array([separator + word for word in self.words], pa.large_string())
        rows = words.take(self.codes)
        _, offsets, text = rows.buffers()
        end = np.frombuffer(offsets, np.int64)[len(rows)]
        return memoryview(text)[len(separator.encode()) : end]


def possible(column: Values) -> np.ndarray:
    """Every value that an array or a `Coded` column may hold."""
    return column.words if isinstance(column, Coded) else column


def count_codes(codes: np.ndarray, size: int) -> np.ndarray:
    """How often each of 0 to `size` − 1 comes."""
    if codes.dtype != np.uint8 or len(codes) < 2**16:
        return np.bincount(codes, minlength=size)
    # Counted as pairs of bytes, there are half as many, and fewer that wait on one counter.
    even = len(codes) // 2 * 2
    pairs = np.ascontiguousarray(codes[:even]).view(np.uint16)
    grid = np.bincount(pairs, minlength=2**16).reshape(256, 256)
    return (grid.sum(0) + grid.sum(1) + np.bincount(codes[even:], minlength=256))[:size]
