"""From a table of raw columns to examples, with a new schema or a stored one."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from adanet_keras.cores import on_all_cores
from adanet_keras.data.cells import MANY_ROWS, Cells
from adanet_keras.data.coded import Values
from adanet_keras.data.columns import ROW_ID, ColumnReader, is_present, reason_to_leave_out
from adanet_keras.data.examples import NO_GROUP, Examples
from adanet_keras.data.labels import encode_labels, infer_target, merge_one_hot
from adanet_keras.data.options import DataOptions
from adanet_keras.data.repeats import pack
from adanet_keras.data.schema import Column, Schema, listing
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError


class NothingToLearnError(InputError):
    """No row of a table has both a label and some weight."""


def infer(table: Table, options: DataOptions) -> tuple[Schema, Examples]:
    """Settles how training data is read, and reads it."""
    table = _parsed(table)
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
    if options.weight:
        (name,) = table.find([options.weight], "--weight")
        table, left_out[name] = replace(table, weights=table.columns[name]), "sample weights"
    if options.group_by:
        (name,) = table.find([options.group_by], "--group_by")
        if name not in kinds:
            left_out[name] = "groups"
    groups, times = _groups(table, options), _times(table, options)

    columns, features = _infer_columns(table, kinds, left_out, reader)
    schema = Schema(columns, targets, left_out, tuple(table.columns))
    examples = Examples(features, labels, _weights(table, reader), groups, times, table.names)
    return schema, _finish(examples, table, reader)


def _infer_columns(
    table: Table, kinds: dict[str, str], left_out: dict[str, str], reader: ColumnReader
) -> tuple[tuple[Column, ...], dict[str, Values]]:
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


def convert(
    table: Table, schema: Schema, options: DataOptions, labelled: bool = False, split: bool = False
) -> Examples:
    """Reads a table as the training data was read. Rows to `split` get groups and times."""
    table = _parsed(table)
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
    groups = _groups(table, options) if split else None
    times = _times(table, options, schema.columns) if split else None
    return _finish(Examples(features, labels, weights, groups, times, table.names), table, reader)


def _parsed(table: Table) -> Table:
    if len(table) <= MANY_ROWS:
        return table
    return table.with_cells(on_all_cores(lambda cells: pack(cells).parse(), table.every_column))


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
    labels = np.stack(encoded, axis=1, dtype=np.float32)
    if not (absent := np.isnan(labels)).any():
        return table, labels
    if not len(rows := np.flatnonzero(~absent.any(axis=1))):
        raise NothingToLearnError(f"Some rows must have a label. Received: none of {len(table):,}")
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
    weights = np.asarray(reader.read(Column("sample weights", "number"), table.weights))
    valid = (weights >= 0) & (weights <= np.finfo(np.float32).max)
    rule = "Sample weights must be finite, not negative and not all zero."
    if not valid.all():
        raise InputError(f"{rule} Received: {weights[~valid][0]} in row {valid.argmin() + 1}")
    if not weights.astype(np.float32).any():
        raise NothingToLearnError(f"{rule} Received: only zeros")
    return weights.astype(np.float32)


def _groups(table: Table, options: DataOptions) -> np.ndarray | None:
    """A hash of each row's group, which is the same in any chunk of the data."""
    if not options.group_by:
        return None
    (name,) = table.find([options.group_by], "--group_by")
    coded = ColumnReader(table, options).read(Column(name, "category"), table.columns[name])
    words = np.asarray(coded)
    return np.where(words == "", NO_GROUP, (pd.util.hash_array(words) >> 1).astype(np.int64))


def _times(table: Table, options: DataOptions, known: Sequence[Column] = ()) -> np.ndarray | None:
    if not options.time_column:
        return None
    (name,) = table.find([options.time_column], "--time_column")
    cells, reader = table.columns[name], ColumnReader(table, options)
    # A chunk alone may not show the order of day and month.
    column = next((each for each in known if each.name == name), None)
    column, times = (column, reader.read(column, cells)) if column else reader.infer(name, cells)
    if column.kind == "category":  # Such as 001.
        with contextlib.suppress(InputError):
            column, times = reader.infer(name, cells, "number")
    if column.kind not in ("date", "number"):
        raise InputError(
            f"--time_column must name a column of dates or numbers. Received: {name!r}, which "
            f"was read as {column.kind}"
        )
    times = np.asarray(times)
    if absent := np.count_nonzero(~is_present(times)):
        raise InputError(f"--time_column needs a time in every row. Received: {absent:,} without")
    return times
