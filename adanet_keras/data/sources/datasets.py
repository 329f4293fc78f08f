"""`tf.data.Dataset`s, batched or not, finite or endless, read once into arrays."""

import itertools
import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from adanet_keras.data.cells import Cells, array_size
from adanet_keras.data.sources import arrays
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError

# One array for each tensor of the elements, in the order of `tf.nest.flatten`.
Leaves = list[np.ndarray]

_FROM_ENDLESS, _ENDLESS_BYTES = 100_000, 2**30
# A dataset of unknown length shows in this much whether it only repeats itself.
_PROBED, _PROBED_BYTES = 1_000_000, 2**28
_FROM_UNKNOWN = 100_000_000
_BATCH = 256
_BLOCK_BYTES = 2**23


def is_dataset(source: Any) -> bool:
    return "tensorflow" in sys.modules and isinstance(
        source, sys.modules["tensorflow"].data.Dataset
    )


def read(dataset: Any, request: Request) -> Iterator[Table]:
    """Elements are features, (features, labels) or (features, labels, weights)."""
    import tensorflow as tf

    def table(leaves: Leaves) -> Table:
        return arrays.read(tf.nest.pack_sequence_as(dataset.element_spec, leaves), request)

    length = int(dataset.cardinality())
    endless = length == tf.data.INFINITE_CARDINALITY
    if endless and request.predicting:
        raise InputError("A dataset to predict must end. Received: an endless one")
    batches = read_batches(dataset, _is_batched(dataset, request))
    if length >= 0 or request.predicting:
        yield from map(table, gathered(batches, request))
        return

    most = request.options.max_examples or (_FROM_ENDLESS if endless else _FROM_UNKNOWN)
    bounds = (most, _ENDLESS_BYTES) if endless else (min(most, _PROBED), _PROBED_BYTES)
    first, more = _first(batches, *bounds)
    if more:
        leaves = [leaf[:most] for leaf in _joined(first)]
        rows, repeats = _first_occurrences(leaves)
        if endless or len(leaves[0]) == most or 2 * len(rows) < len(leaves[0]):
            yield _weighted(table([leaf[rows] for leaf in leaves]), repeats)
            return
        del leaves
    rest = _Bounded(batches, most - sum(len(batch[0]) for batch in first), request.deadline)
    early = (first.pop(0) for _ in range(len(first)))
    for leaves in gathered(itertools.chain(early, rest), request):
        yield table(leaves).noting(rest.note) if rest.note else table(leaves)


def read_batches(dataset: Any, batched: bool) -> Iterator[Leaves]:
    import tensorflow as tf

    specs = tf.nest.flatten(dataset.element_spec)
    if odd := [spec for spec in specs if not isinstance(spec, tf.TensorSpec)]:
        raise InputError(f"A dataset must hold dense tensors. Received: {odd[0]}")
    if not batched:
        dataset = dataset.batch(_BATCH if all(s.shape.is_fully_defined() for s in specs) else 1)
    return map(tf.nest.flatten, dataset.as_numpy_iterator())


def gathered(batches: Iterator[Leaves], request: Request) -> Iterator[Leaves]:
    """The batches joined: all at once if the request allows, and otherwise a block at a time."""
    blocks = iter(lambda: _first(batches, math.inf, _BLOCK_BYTES)[0], [])
    return map(_joined, request.gather(map(_joined, blocks), _size))


class _Bounded(Iterable[Leaves]):
    """Batches up to a number of rows or a deadline. If more may follow, `note` says so."""

    def __init__(self, batches: Iterator[Leaves], rows: int, deadline: float) -> None:
        self._batches, self._rows, self._deadline, self.note = batches, rows, deadline, ""

    def __iter__(self) -> Iterator[Leaves]:
        for batch in self._batches:
            kept = [leaf[: self._rows] for leaf in batch]
            self._rows -= len(kept[0])
            if not self._rows or time.monotonic() > self._deadline:
                limit = "time_limit" if self._rows else "max_examples"
                self.note = f"The dataset had not ended at {limit}, so the rest is not used."
            yield kept
            if self.note:
                return


def _first(batches: Iterator[Leaves], rows: float, size: float) -> tuple[list[Leaves], bool]:
    """The next batches, up to this many rows or bytes, and whether more may follow."""
    kept = []
    for batch in batches:
        kept.append(batch)
        rows, size = rows - len(batch[0]), size - _size(batch)
        if rows <= 0 or size <= 0:
            return kept, True
    return kept, False


def _size(leaves: Leaves) -> int:
    return sum(map(array_size, leaves))


def _joined(batches: Sequence[Leaves]) -> Leaves:
    def join(parts: tuple[np.ndarray, ...]) -> np.ndarray:
        if len({part.shape[1:] for part in parts}) == 1:
            return np.concatenate(parts) if len(parts) > 1 else parts[0]
        return np.fromiter((row for part in parts for row in part), object)

    return [join(parts) for parts in zip(*batches, strict=True)]


def _weighted(table: Table, repeats: np.ndarray) -> Table:
    """A repeated example would be on both sides of a validation split, so it is kept once."""
    if np.ptp(repeats) > 1:
        weights = repeats / repeats.mean() * (1 if table.weights is None else table.weights.values)
        table = replace(table, weights=Cells(weights))
    return table.noting(
        f"The dataset had not ended after {repeats.sum():,} examples, of which {len(repeats):,} "
        "are distinct. Those are used; set max_examples to draw more."
    )


def _is_batched(dataset: Any, request: Request) -> bool:
    """Whether the first axis of every tensor counts examples."""
    import tensorflow as tf

    shapes = [spec.shape for spec in tf.nest.flatten(dataset.element_spec)]
    if any(shape.rank is None for shape in shapes):
        shapes = [leaf.shape for leaf in tf.nest.flatten(next(iter(dataset), []))]
    if any(shape.rank == 0 for shape in shapes) or len({shape[0] for shape in shapes}) != 1:
        return False
    spec = dataset.element_spec
    features = spec[0] if isinstance(spec, tuple) else spec
    if request.schema and not isinstance(features, dict):
        first, rank = request.schema.columns[0], shapes[0].rank
        if first.kind == "image":  # Three axes are one image, or a batch with no channel axis.
            return rank == 4 or (rank == 3 and shapes[0][-1] not in (1, 3, 4))
        return rank > (len(first.shape) or int(len(request.schema.layout) > 1))
    return shapes[0][0] is None or isinstance(features, dict) or any(s.rank > 1 for s in shapes)


def _first_occurrences(leaves: Leaves) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct example, and how often it occurs."""

    def content(value: Any) -> bytes:
        if isinstance(value, bytes):
            return value
        return repr(value.tolist()).encode() if value.dtype == object else value.tobytes()

    def keys(leaf: np.ndarray) -> np.ndarray:
        if leaf.ndim == 1 and leaf.dtype != object:
            return leaf
        return np.fromiter((hash(content(row)) for row in leaf), np.int64)

    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(map(keys, leaves)))), False)
    _, rows, repeats = np.unique(hashes, return_index=True, return_counts=True)
    order = np.argsort(rows)
    return rows[order], repeats[order]
