"""Shortcuts for encoding long columns in NumPy."""

import numpy as np
import pandas as pd

_CELLS = 2**14


def distinct(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns few values, and each row's index among them. Equal strings may come twice."""
    if column.dtype != object:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        return values, codes
    # Rows of one category share one string, whose address is far quicker to hash than its text.
    codes, addresses = pd.factorize(np.frombuffer(column.tobytes(), np.intp))
    rows = np.empty(len(addresses), np.intp)
    rows[codes] = np.arange(len(codes))
    return column[rows], codes


def levels(points: np.ndarray, knots: np.ndarray, limit: float) -> np.ndarray:
    """Interpolates the levels 1, 2, ... of the knots, at points within ±limit.

    Most cells of a fine grid hold no knot, so their points need no binary search.
    """
    ranks = np.arange(1.0, len(knots) + 1)
    if len(points) < _CELLS:
        return np.interp(points, knots, ranks)
    scale = _CELLS / (2 * limit)
    grid = np.interp(np.arange(_CELLS + 2) / scale - limit, knots, ranks)
    rises = np.diff(grid)
    rises[((knots + limit) * scale).astype(np.intp)] = np.nan
    places = (points + limit) * scale
    cells = places.astype(np.intp)
    found = grid.take(cells) + (places - cells) * rises.take(cells)
    bent = np.flatnonzero(np.isnan(found))
    found[bent] = np.interp(points[bent], knots, ranks)
    return found
