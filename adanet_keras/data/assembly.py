"""Makes `Cells` of what a source holds, and of the parts that it comes in."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from adanet_keras.data.cells import FEW_ROWS, Cells, chained, spell
from adanet_keras.data.repeats import Repeats

# Arrow would coerce a mixture, making a date of an integer among dates.
_UNIFORM = ("string", "integer", "floating", "mixed-integer-float", "datetime", "date", "empty")


def join_cells(parts: Sequence[Cells]) -> Cells:
    """One column from its parts, whose types may differ."""
    declared = next((part.declared for part in parts if part.declared), None)
    if all(part.is_text for part in parts):
        if isinstance(parts[0], Repeats):
            return Repeats.joined(parts, declared)
        return Cells(chained(part.values for part in parts), declared)
    arrays = [p.values.to_numpy(zero_copy_only=False) if p.is_text else p.values for p in parts]
    kinds = {array.dtype.kind for array in arrays}
    if len({array.shape[1:] for array in arrays}) == 1 and (len(kinds) == 1 or kinds <= set("iuf")):
        return to_cells(np.concatenate(arrays), declared)
    return to_cells([value for array in arrays for value in array], declared)


def to_cells(values: Any, declared: str | None = None) -> Cells:
    """Cells from a Series, an Arrow array, a NumPy array or a list."""
    if isinstance(values, (pa.Array, pa.ChunkedArray)):
        return _from_arrow(values, declared)
    if isinstance(values, (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)):
        if isinstance(values.dtype, pd.CategoricalDtype):
            declared = "category"
        if not isinstance(values.dtype, np.dtype):
            with contextlib.suppress(pa.ArrowException, TypeError, ValueError):
                if not isinstance(values.dtype, (pd.PeriodDtype, pd.IntervalDtype)):
                    return _from_arrow(pa.array(values), declared)
            values = values.astype(object)
    if isinstance(values, (list, tuple)):
        values = np.fromiter(values, object, len(values))
    values = np.asarray(values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype.kind not in "biufM":
        return _from_objects(values.astype(object, copy=False), declared)
    return Cells(values.astype(values.dtype.newbyteorder("="), copy=False), declared)


def _from_objects(values: np.ndarray, declared: str | None) -> Cells:
    if values.ndim > 1 or not len(values) or declared == "image":
        return Cells(values, declared)
    if hasattr(values[0], "getbands"):  # A Pillow image.
        return Cells(values, "image")
    if isinstance(values[0], (list, tuple, np.ndarray)):
        with contextlib.suppress(ValueError):
            arrays = [np.asarray(value) for value in values]
            if all(array.dtype.kind in "biuf" for array in arrays):
                if len({array.shape for array in arrays}) == 1:
                    return to_cells(np.stack(arrays), declared)
                if all(array.ndim in (2, 3) for array in arrays):
                    return Cells(np.fromiter(arrays, object, len(arrays)), "image")
        return to_cells([spell(v.tolist() if hasattr(v, "tolist") else v) for v in values])
    kind = pd.api.types.infer_dtype(values)
    if kind in ("decimal", "timedelta") or (len(values) > FEW_ROWS and kind in _UNIFORM):
        with contextlib.suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            return _from_arrow(pa.array(values, from_pandas=True), declared)
    return Cells(values, declared)


def _from_arrow(values: Any, declared: str | None) -> Cells:
    kind, types = values.type, pa.types
    if types.is_dictionary(kind):
        return _from_arrow(values.cast(kind.value_type), "category")
    if types.is_string(kind) or types.is_large_string(kind):
        return Cells(values, declared)
    if types.is_decimal(kind) or types.is_null(kind):
        values = values.cast(pa.string()).cast(pa.float64())
    if values.null_count and types.is_integer(kind):  # As floats, long codes would be rounded.
        return Cells(np.array(values.to_pylist(), object), declared)
    array = values.to_numpy(zero_copy_only=False)
    is_list = types.is_nested(kind) and not types.is_struct(kind)
    return to_cells(array, declared) if is_list or array.dtype != object else Cells(array, declared)
