"""Sums and differences of two numbers, which let a tree split along a diagonal."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from adanet_keras.encoding.table import ROUNDING

# A power of two keeps the product exact, so every runtime gives a row the same code.
_CODES_A_UNIT = 256
_LARGEST = 3 * _CODES_A_UNIT
MOST_CODES = 4 * _LARGEST + 1
NO_PAIRS = np.zeros((0, 3), int)


def pairs_among(columns: Sequence[int]) -> np.ndarray:
    """Returns [pairs, 3]: two columns of `numbers`, and the sign of the second."""
    both = itertools.product(itertools.combinations(columns, 2), (1, -1))
    return np.array([(*pair, sign) for pair, sign in both], int).reshape(-1, 3)


def pair_codes(pairs: np.ndarray, numbers: Any, library: Any) -> Any:
    """Returns whole numbers below `MOST_CODES`, through NumPy or `keras.ops`."""
    codes = library.floor(numbers * _CODES_A_UNIT + ROUNDING)
    first, second = (library.take(codes, columns, axis=1) for columns in pairs.T[:2])
    return first + second * pairs[:, 2].astype(np.float32) + 2 * _LARGEST
