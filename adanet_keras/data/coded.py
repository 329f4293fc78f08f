"""A column of categories as a few words and an index, which spares a string for every row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa


@dataclass(frozen=True, eq=False)
class Coded:
    """Stands for the array `words[codes]`. A word may come twice, or in no row.

    Unlike `pandas.Categorical`, it costs next to nothing to make for a single row.
    """

    words: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, column: Any) -> Self:
        """Takes an array of strings too."""
        if isinstance(column, cls):
            return column
        codes, words = pd.factorize(column)
        return cls(words, codes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Coded":
        return Coded(self.words, self.codes[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.words.take(self.codes)

    def joined(self, separator: str) -> memoryview:
        """The rows' words with a separator between them, in UTF-8."""
        words = pa.array([separator + word for word in self.words], pa.large_string())
        rows = words.take(self.codes)
        _, offsets, text = rows.buffers()
        end = np.frombuffer(offsets, np.int64)[len(rows)]
        return memoryview(text)[len(separator.encode()) : end]


def count_codes(codes: np.ndarray, size: int) -> np.ndarray:
    """How often each of 0 to `size` − 1 comes."""
    if codes.dtype != np.uint8 or len(codes) < 2**16:
        return np.bincount(codes, minlength=size)
    # Counted as pairs of bytes, there are half as many, and fewer that wait on one counter.
    even = len(codes) // 2 * 2
    pairs = np.ascontiguousarray(codes[:even]).view(np.uint16)
    grid = np.bincount(pairs, minlength=2**16).reshape(256, 256)
    return (grid.sum(0) + grid.sum(1) + np.bincount(codes[even:], minlength=256))[:size]
