"""Shortcuts for encoding long columns in NumPy."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from adanet_keras.data.coded import Coded

_CELLS = 2**14


def distinct(column: np.ndarray) -> Coded:
    """The same numbers, as `Coded`."""
    low, high = float(column.min(initial=np.inf)), float(column.max(initial=-np.inf))
    if 0 <= high - low < len(column) / 8:  # Whole numbers that lie close need no hashing.
        coded = Coded(low + np.arange(high - low + 1), (column - low).astype(np.intp))
        if np.array_equal(coded, column):
            return coded
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return Coded(values, codes)


class Levels:
    """Interpolates the levels 1, 2, ... of some knots, at points within ±limit.

    Most cells of a fine grid hold no knot, so their points need no binary search.
    """

    def __init__(self, knots: Sequence[float], limit: float) -> None:
        self._knots, self._limit, self._scale = np.array(knots), limit, _CELLS / (2 * limit)
        self._ranks = np.arange(1.0, len(knots) + 1)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if len(points) < _CELLS:
            return self._search(points)
        cells = (points * self._scale + _CELLS / 2).astype(np.intp)
        slopes, intercepts = self._lines
        found = slopes.take(cells, mode="clip")
        found *= points
        found += intercepts.take(cells, mode="clip")
        bent = np.flatnonzero(np.isnan(found))
        found[bent] = self._search(points[bent])
        return found

    def _search(self, points: np.ndarray) -> np.ndarray:
        return np.interp(points, self._knots, self._ranks)

    @cached_property
    def _lines(self) -> tuple[np.ndarray, np.ndarray]:
        """The line through each cell, or NaN where a knot bends it."""
        edges = np.arange(_CELLS + 2) / self._scale - self._limit
        levels = self._search(edges)
        slopes = np.diff(levels) * self._scale
        slopes[(self._knots * self._scale + _CELLS / 2).astype(np.intp)] = np.nan
        return slopes, levels[:-1] - slopes * edges[:-1]
