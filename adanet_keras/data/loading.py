"""The front door: any source in, examples out."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from adanet_keras.data import limits
from adanet_keras.data.assembly import to_cells
from adanet_keras.data.conversion import NothingToLearnError, convert, infer
from adanet_keras.data.examples import Examples, Remainder, TrainingData, concatenate
from adanet_keras.data.leaks import leak_warnings
from adanet_keras.data.options import DataOptions
from adanet_keras.data.schema import Schema, listing
from adanet_keras.data.sources import read_tables
from adanet_keras.data.sources.arrays import label_columns
from adanet_keras.data.sources.request import Request
from adanet_keras.data.streaming import Chunks
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError

_SAMPLED_SHARE = 0.25  # Of the bytes that may be held.


def load_training(
    source: Any,
    label: Any,
    options: DataOptions,
    *,
    sample_weight: Any = None,
    validation: Any = None,
    hold: float = math.inf,
    deadline: float = math.inf,
) -> TrainingData:
    """Reads labelled data and infers its schema.

    Args:
        source: a path, "tfds:NAME", DataFrame, dict of arrays, array, `(x, y)` or
            `(x, y, weights)` tuple, `tf.data.Dataset`, or a function that returns one of these.
        label: a column name, a list of names, the labels themselves, or None where the source
            carries its own.
        validation: a labelled source, appended as the last `validation_rows` rows.
        hold, deadline: see `Request`. Past `hold`, the examples are a sample of the rows.
    """
    with _within_memory():
        names = _label_names(source, label)
        if sample_weight is not None or (label is not None and not names):
            hold = math.inf  # These arrays line up with the whole table.
        request = Request(options, names, hold=hold, deadline=deadline)
        tables = (_with_labels(each, label, names) for each in read_tables(source, request))
        first = list(itertools.islice(tables, 2))
        if len(first) > 1:
            data = _sampled(Chunks(itertools.chain(first, tables)), options, hold)
        elif sample_weight is None:
            data = _inferred(first.pop(), options)
        else:
            data = _inferred(replace(first.pop(), weights=to_cells(sample_weight)), options)
        pa.default_memory_pool().release_unused()  # Arrow would keep the raw text's memory.
        if validation is None:
            return data
        options = replace(options, tfds_split=None)  # That one names the training rows.
        held_out = load_examples(validation, data.schema, options, labelled=True)
        notes = (*data.notes, *(f"Validation data: {note}" for note in held_out.notes))
        examples = concatenate([data.examples, held_out])
        return replace(data, examples=examples, notes=notes, validation_rows=len(held_out))


def load_examples(
    source: Any, schema: Schema, options: DataOptions, *, labelled: bool, label: Any = None
) -> Examples:
    """Reads data as the training data was read. A dict or a list of dicts may give single rows.

    If `labelled`, rows without a label are dropped. Otherwise every row is kept, in order.
    """
    with _within_memory():
        if not labelled:
            return convert(_read_whole(source, Request(options, (), schema)), schema, options)
        names = _label_names(source, label) or tuple(target.name for target in schema.targets)
        table = _read_whole(source, Request(options, names, schema))
        named = names if label is None and not table.labels else _label_names(source, label)
        return convert(_with_labels(table, label, named), schema, options, labelled=True)


def stream_examples(source: Any, schema: Schema, options: DataOptions) -> Iterator[Examples]:
    """Unlabelled examples, in chunks of bounded size unless the source is in memory."""
    with _within_memory():
        for table in read_tables(source, Request(options, (), schema, hold=0)):
            yield convert(table, schema, options)


def _inferred(table: Table, options: DataOptions) -> TrainingData:
    schema, examples = infer(table, options)
    return TrainingData(schema, examples, (*examples.notes, *leak_warnings(schema, examples)))


def _sampled(chunks: Chunks, options: DataOptions, hold: float) -> TrainingData:
    sample, positions = chunks.sample(_SAMPLED_SHARE * hold)
    note = (
        f"The data exceeds {hold / 1e6:,.4g} MB, so it is streamed. Its schema and held-out rows "
        f"come from a random sample of {len(sample):,} rows."
    )
    data = _inferred(sample.noting(note), options)

    def read() -> Iterator[Examples]:
        for table in chunks.select(positions, among=False):
            with contextlib.suppress(NothingToLearnError):
                yield convert(table, data.schema, options, labelled=True, split=True)

    return replace(data, remainder=Remainder(chunks.rows - len(sample), chunks.checksum, read))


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
