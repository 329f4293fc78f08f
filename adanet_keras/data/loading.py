"""The front door: any source in, examples out."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from adanet_keras.data import limits
from adanet_keras.data.cells import Cells, to_cells
from adanet_keras.data.columns import ROW_ID, ColumnReader, is_present, reason_to_leave_out
from adanet_keras.data.examples import Examples, TrainingData, concatenate
from adanet_keras.data.labels import encode_labels, infer_target, merge_one_hot
from adanet_keras.data.leaks import leak_warnings
from adanet_keras.data.options import DataOptions
from adanet_keras.data.schema import Column, Schema, listing
from adanet_keras.data.sources import read_tables
from adanet_keras.data.sources.arrays import label_columns
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError


def load_training(
    source: Any,
    label: Any,
    options: DataOptions,
    *,
    sample_weight: Any = None,
    validation: Any = None,
) -> TrainingData:
    """Reads labelled data and infers its schema.

    Args:
        source: a path, "tfds:NAME", DataFrame, dict of arrays, array, `(x, y)` or
            `(x, y, weights)` tuple, `tf.data.Dataset`, or a function that returns one of these.
        label: a column name, a list of names, the labels themselves, or None where the source
            carries its own.
        validation: a labelled source, appended as the last `validation_rows` rows.
    """
    with _within_memory():
        request = Request(options, _label_names(source, label))
        table = _with_labels(_read_whole(source, request), label, request.labels)
        if sample_weight is not None:
            table = replace(table, weights=to_cells(sample_weight))
        schema, examples = _infer(table, options)
        notes = (*examples.notes, *leak_warnings(schema, examples))
        if validation is None:
            return TrainingData(schema, examples, notes)
        options = replace(options, tfds_split=None)  # That one names the training rows.
        held_out = load_examples(validation, schema, options, labelled=True)
        notes += tuple(f"Validation data: {note}" for note in held_out.notes)
        return TrainingData(schema, concatenate([examples, held_out]), notes, len(held_out))


def load_examples(
    source: Any, schema: Schema, options: DataOptions, *, labelled: bool, label: Any = None
) -> Examples:
    """Reads data as the training data was read. A dict or a list of dicts may give single rows.

    If `labelled`, rows without a label are dropped. Otherwise every row is kept, in order.
    """
    with _within_memory():
        if not labelled:
            return _convert(_read_whole(source, Request(options, (), schema)), schema, options)
        names = _label_names(source, label) or tuple(target.name for target in schema.targets)
        table = _read_whole(source, Request(options, names, schema))
        named = names if label is None and not table.labels else _label_names(source, label)
        return _convert(_with_labels(table, label, named), schema, options, labelled=True)


def stream_examples(source: Any, schema: Schema, options: DataOptions) -> Iterator[Examples]:
    """Unlabelled examples, in chunks of bounded size if the source is a file or a folder."""
    with _within_memory():
        for table in read_tables(source, Request(options, (), schema, chunked=True)):
            yield _convert(table, schema, options)


@contextlib.contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{limits.TOO_LARGE} Received: data that exhausted it") from None


def _read_whole(source: Any, request: Request) -> Table:
    (table,) = read_tables(source, request)
    return table


def _label_names(source: Any, label: Any) -> tuple[Any, ...]:
    """The columns that `label` names; none if it holds the labels themselves."""
    if isinstance(label, (str, int, np.integer)):
        return (str(label),)
    if isinstance(label, (list, tuple)) and all(isinstance(name, str) for name in label):
        # Names do not repeat, whereas classes do.
        one_per_row = isinstance(source, (list, np.ndarray)) and len(source) == len(label)
        return tuple(label) if len(set(label)) == len(label) and not one_per_row else ()
    return ()


def _with_labels(table: Table, label: Any, names: tuple[str, ...]) -> Table:
    """The table with its labels set apart from its other columns."""
    if names:
        table = replace(table, columns=table.columns | table.labels)
        if len(names) == 1 and "," in names[0] and names[0] not in table.columns:
            names = tuple(names[0].split(","))
        labels = {name: table.columns[name] for name in table.find(names, "label")}
        columns = {name: cells for name, cells in table.columns.items() if name not in labels}
        if not columns:
            raise InputError(
                f"The data must have a column besides the label. Received: only {listing(labels)}"
            )
        return replace(table, columns=columns, labels=labels)
    if label is not None:
        table = replace(table, labels=label_columns(label))
    if not table.labels:
        raise InputError(
            "--label must name the column to predict, one of "
            f"{listing(table.columns, 30)}. Received: no label"
        )
    return table


def _infer(table: Table, options: DataOptions) -> tuple[Schema, Examples]:
    reader = ColumnReader(table, options)
    if options.task == "multiclass":
        table = replace(table, labels=merge_one_hot(table.labels))
    from_text = table.delimiter is not None
    inferred = [
        infer_target(name, cells, options.task, reader, from_text)
        for name, cells in table.labels.items()
    ]
    targets = tuple(target for target, _ in inferred)
    table, labels = _labelled_rows(table, [values for _, values in inferred], reader)

    overrides = options.kind_overrides()
    kinds = dict(
        zip(table.find(list(overrides), "--column_types"), overrides.values(), strict=True)
    )
    left_out = {name: "as asked" for name, kind in kinds.items() if kind == "ignore"}
    groups = times = None
    if options.weight:
        (name,) = table.find([options.weight], "--weight")
        table, left_out[name] = replace(table, weights=table.columns[name]), "sample weights"
    if options.group_by:
        (name,) = table.find([options.group_by], "--group_by")
        groups = _groups(name, table.columns[name], reader)
        if name not in kinds:
            left_out[name] = "groups"
    if options.time_column:
        (name,) = table.find([options.time_column], "--time_column")
        times = _times(name, table.columns[name], ColumnReader(table, options))

    columns, features = _infer_columns(table, kinds, left_out, reader)
    schema = Schema(columns, targets, left_out, tuple(table.columns))
    examples = Examples(features, labels, _weights(table, reader), groups, times, table.names)
    return schema, _finish(examples, table, reader)


def _infer_columns(
    table: Table, kinds: dict[str, str], left_out: dict[str, str], reader: ColumnReader
) -> tuple[tuple[Column, ...], dict[str, np.ndarray]]:
    """The usable columns and their values. The others are added to `left_out`."""
    usable = {}
    for name, cells in table.columns.items():
        if name not in left_out:
            column, values = reader.infer(name, cells, kinds.get(name))
            if name not in kinds and (reason := reason_to_leave_out(column, cells, values)):
                left_out[name] = reason
            else:
                usable[column] = values
    # Where names or addresses are all there is, their spelling is what can be learned from.
    for name in [] if usable else [name for name in left_out if left_out[name] == ROW_ID]:
        column, values = reader.infer(name, table.columns[name], "text")
        usable[column] = values
        del left_out[name]
    if not usable:
        reasons = [f"{name}: {reason}" for name, reason in left_out.items()]
        raise InputError(f"The data must have a column to learn from. Received: {listing(reasons)}")
    return tuple(usable), {column.name: values for column, values in usable.items()}


def _convert(
    table: Table, schema: Schema, options: DataOptions, labelled: bool = False
) -> Examples:
    reader = ColumnReader(table, options)
    labels = weights = None
    if table.positional or table.names is not None:
        table = _name_by_position(table, schema)
    if labelled:
        given = _in_target_order(table.labels, schema)
        encoded = [encode_labels(*pair, reader) for pair in zip(schema.targets, given, strict=True)]
        table, labels = _labelled_rows(table, encoded, reader)
        with contextlib.suppress(InputError):  # Test data need not be weighted.
            if options.weight and table.weights is None:
                (name,) = table.find([options.weight], "--weight")
                table = replace(table, weights=table.columns[name])
        weights = _weights(table, reader)
    names = table.find([column.name for column in schema.columns], "feature", schema.left_out)
    features = {
        column.name: reader.read(column, table.columns[name])
        for column, name in zip(schema.columns, names, strict=True)
    }
    return _finish(Examples(features, labels, weights, names=table.names), table, reader)


def _name_by_position(table: Table, schema: Schema) -> Table:
    for names in (schema.layout, [column.name for column in schema.columns]):
        if len(names) == len(table.columns):
            return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))
    raise InputError(
        f"Data without column names must have the {len(schema.layout or schema.columns)} "
        f"columns of the training data: {listing(schema.layout)}. Received: {len(table.columns)}"
    )


def _in_target_order(labels: dict[str, Cells], schema: Schema) -> list[Cells]:
    names = [target.name for target in schema.targets]
    if len(names) == 1:
        labels = merge_one_hot(labels)
    if len(labels) != len(names):
        raise InputError(f"The labels must be {listing(names)}. Received: {listing(labels)}")
    return [labels[name] for name in (names if set(names) == set(labels) else labels)]


def _labelled_rows(
    table: Table, encoded: list[np.ndarray], reader: ColumnReader
) -> tuple[Table, np.ndarray]:
    labels = np.stack(encoded, axis=1).astype(np.float32)
    rows = np.flatnonzero(~np.isnan(labels).any(axis=1))
    if not len(rows):
        raise InputError(f"Some rows must have a label. Received: none of {len(table):,}")
    if len(rows) == len(table):
        return table, labels
    reader.notes.append(f"Left out {len(table) - len(rows):,} row(s) with no label.")
    return table.take(rows), labels[rows]


def _finish(examples: Examples, table: Table, reader: ColumnReader) -> Examples:
    """Adds the notes. Unreadable images are skipped if labelled; a prediction cannot be."""
    if rows := sorted(reader.unreadable):
        names = listing(
            [f"row {row + 1}" for row in rows] if table.names is None else table.names[rows]
        )
        if examples.labels is None or len(rows) == len(examples):
            raise InputError(f"Every image must be readable. Received: {names}")
        reader.notes.append(f"Left out {len(rows):,} unreadable image(s): {names}.")
        examples = examples.take(np.delete(np.arange(len(examples)), rows))
    notes = (*table.notes, *reader.notes)
    return replace(examples, notes=notes) if notes else examples


def _weights(table: Table, reader: ColumnReader) -> np.ndarray | None:
    if table.weights is None:
        return None
    weights = reader.read(Column("sample weights", "number"), table.weights)
    valid = (weights >= 0) & (weights <= np.finfo(np.float32).max)
    if not valid.all() or not weights.astype(np.float32).any():
        row = valid.argmin()
        raise InputError(
            "Sample weights must be finite, not negative and not all zero. "
            f"Received: {weights[row]} in row {row + 1}"
        )
    return weights.astype(np.float32)


def _groups(name: str, cells: Cells, reader: ColumnReader) -> np.ndarray:
    """Group numbers from 0. A row with no group is a group of its own."""
    values = reader.read(Column(name, "category"), cells)
    groups, absent = pd.factorize(values)[0], values == ""
    groups[absent] = len(groups) + np.arange(absent.sum())
    return pd.factorize(groups)[0]


def _times(name: str, cells: Cells, reader: ColumnReader) -> np.ndarray:
    column, times = reader.infer(name, cells)
    if column.kind == "category":  # Such as 001.
        with contextlib.suppress(InputError):
            column, times = reader.infer(name, cells, "number")
    if column.kind not in ("date", "number"):
        raise InputError(
            f"--time_column must name a column of dates or numbers. Received: {name!r}, which "
            f"was read as {column.kind}"
        )
    if absent := np.count_nonzero(~is_present(times)):
        raise InputError(f"--time_column needs a time in every row. Received: {absent:,} without")
    return times
