"""Data that is already in memory: frames, arrays, dicts, lists of rows and (x, y) tuples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from adanet_keras.data import limits
from adanet_keras.data.assembly import to_cells
from adanet_keras.data.cells import FEW_ROWS, Cells
from adanet_keras.data.schema import listing
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table, column_names
from adanet_keras.errors import InputError


def read(source: Any, request: Request) -> Table:
    if isinstance(source, tuple) and len(source) in (2, 3) and not np.isscalar(source[0]):
        weights = to_cells(source[2]) if len(source) == 3 and source[2] is not None else None
        labels = {} if source[1] is None else label_columns(source[1])
        features = source[0]
        if isinstance(features, tuple) and all(isinstance(part, np.ndarray) for part in features):
            features = dict(enumerate(features))  # Several inputs, as Keras takes them.
        return replace(read(features, request), labels=labels, weights=weights)
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, request)
    if isinstance(source, pd.Series):
        schema = request.schema
        is_row = (
            schema is not None
            and source.index.inferred_type == "string"
            and (schema.columns[0].name in source.index)
        )
        if is_row:
            return from_records([source.to_dict()])
        return Table(
            _named(["0" if source.name is None else source.name], [source]), positional=True
        )
    if isinstance(source, Mapping):
        columns = flatten(source)
        if any(map(_is_single_value, columns.values())):
            return from_records([columns])
        return Table(_named(columns, columns.values()))
    if isinstance(source, (list, tuple)) and source and isinstance(source[0], Mapping):
        return from_records(source)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        return from_arrow(pa.table(source))
    return _from_array(source, request)


def label_columns(labels: Any) -> dict[str, Cells]:
    """Labels given apart from the features: one column, or one for each target."""
    if isinstance(labels, (pd.DataFrame, Mapping)):
        pairs = list(labels.items())
        return _named([name for name, _ in pairs], [values for _, values in pairs])
    if _is_single_value(labels):
        raise InputError(f"label must be a column name or one label a row. Received: {labels!r}")
    cells = to_cells(labels)
    if not cells.is_text and cells.values.ndim == 2:
        return {f"label_{index}": to_cells(values) for index, values in enumerate(cells.values.T)}
    name = labels.name if isinstance(labels, pd.Series) else None
    return {column_names(["label" if name is None else name])[0]: cells}


def from_arrow(table: pa.Table) -> Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return Table(_named(table.column_names, table.columns))


def from_records(records: Sequence[Any], known: Sequence[str] = ()) -> Table:
    """Rows as dicts. A key that a row lacks is a missing value, also for the `known` keys."""
    if odd := [record for record in records if not isinstance(record, Mapping)]:
        raise InputError(f"Every row must map column names to values. Received: {odd[0]!r:.80}")
    rows = [flatten(record) for record in records]
    names = dict.fromkeys([*known, *(name for row in rows for name in row)])
    limits.check_columns(len(names))
    return Table(_named(names, [[row.get(name) for row in rows] for name in names]))


def flatten(nested: Mapping[Any, Any]) -> dict[Any, Any]:
    """{"a": {"b": 1}} as {"a.b": 1}."""
    flat = {}
    for name, value in nested.items():
        if isinstance(value, dict):
            flat.update({f"{name}.{inner}": leaf for inner, leaf in flatten(value).items()})
        else:
            flat[name] = value
    return flat


def _is_single_value(value: Any) -> bool:
    return (
        isinstance(value, (str, bytes))
        or not hasattr(value, "__len__")
        or getattr(value, "ndim", 1) == 0
    )


def _named(names: Any, columns: Any) -> dict[str, Cells]:
    return dict(zip(column_names(names), map(to_cells, columns), strict=True))


def _from_frame(frame: pd.DataFrame, request: Request) -> Table:
    names = frame.columns.tolist()
    # One conversion of the whole frame is several times as fast as a Series for each column.
    if request.predicting and 0 < len(frame) <= FEW_ROWS:
        columns = frame.to_numpy(object).T
    else:
        columns = [values for _, values in frame.items()]
    return Table(_named(names, columns))


def _from_array(source: Any, request: Request) -> Table:
    if hasattr(source, "toarray"):  # A SciPy sparse matrix.
        limits.check_columns(source.shape[-1])
        limits.check_memory(16.0 * source.shape[0] * source.shape[-1])
        source = source.toarray()
    if _is_single_value(source) or isinstance(source, (set, frozenset)):
        raise InputError(
            "The data must be a path, DataFrame, dict, array, (x, y) tuple, tf.data.Dataset or "
            f"input function. Received: {type(source).__name__}"
        )
    if isinstance(source, (list, tuple)):
        source = _stack(source)
    array = np.asarray(source)
    if array.dtype.names:
        return Table(_named(array.dtype.names, [array[name] for name in array.dtype.names]))
    inputs = request.schema.columns if request.schema else ()
    if array.ndim > 2 or (len(inputs) == 1 and inputs[0].shape):
        return Table({"input": to_cells(array)}, positional=True)
    if array.ndim == 1:
        cells = to_cells(array)
        if len(array) and cells.holds_arrays:
            return Table({"input": cells}, positional=True)
        array = array[None] if len(inputs) > 1 else array[:, None]
    return Table(_named(range(array.shape[1]), array.T), positional=True)


def _stack(rows: Sequence[Any]) -> np.ndarray:
    """A list of values, of images or of rows, without turning numbers into strings."""
    nested = rows and all(isinstance(row, (list, tuple, np.ndarray)) for row in rows)
    if not nested or any(len(row) and not _is_single_value(row[0]) for row in rows):
        return np.fromiter(rows, object, len(rows))
    if len(lengths := {len(row) for row in rows}) > 1:
        raise InputError(f"Every row must be as long. Received the lengths: {listing(lengths)}")
    return np.array(rows, None if isinstance(rows[0], np.ndarray) else object)
