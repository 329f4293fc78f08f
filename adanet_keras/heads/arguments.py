"""Checks on the numbers that callers hand to heads and to the solver."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from adanet_keras.errors import InputError

# Models run in float32, and the square of anything in its range still fits a float64.
_LARGEST = float(np.finfo(np.float32).max)


def read_numbers(
    name: str, values: ArrayLike, shape: tuple[int, ...] | None = None, widen: bool = True
) -> np.ndarray:
    """Returns `values` as a finite float64 array, of `shape` if one is given.

    Without `widen`, a float32 array stays as it is, which spares a large one a copy.
    """
    stays = not widen and isinstance(values, np.ndarray) and values.dtype == np.float32
    try:
        array = np.asarray(values, dtype=np.float32 if stays else np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be an array of numbers. Received: {error}") from error
    if shape is not None and array.shape != shape:
        raise InputError(f"`{name}` must have shape {shape}. Received: shape {array.shape}")
    for extreme in (array.min(initial=0), array.max(initial=0)):
        if not abs(extreme) <= _LARGEST:
            raise InputError(f"`{name}` must be finite in float32. Received: {extreme}")
    return array


def read_nonnegative(name: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Returns `values` as a finite float64 array of `shape` with no negative entry."""
    array = read_numbers(name, values, shape)
    if (array < 0).any():
        raise InputError(f"`{name}` must not be negative. Received: {array.min()}")
    return array


def read_shares(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    """Returns each row's share of a weighted mean. The shares sum to 1."""
    if sample_weight is None:
        return np.full(rows, 1 / rows)
    weights = read_nonnegative("sample_weight", sample_weight, (rows,))
    if not weights.any():
        raise InputError("`sample_weight` must be positive for some row. Received: only zeros")
    return weights / weights.sum()


def check_count(name: str, value: object, least: int) -> None:
    """Raises unless `value` is an integer of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` must be an integer of at least {least}. Received: {value!r}")
