"""`tf.data.Dataset`s, batched or not, finite or endless, read once into arrays."""

import hashlib
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from adanet_keras.data import limits
from adanet_keras.data.cells import Cells
from adanet_keras.data.sources import arrays
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError

_FROM_ENDLESS = 100_000
_FROM_UNKNOWN = 1_000_000
_ENDLESS_BYTES = 2**30
_BATCH = 256


def is_dataset(source: Any) -> bool:
    return "tensorflow" in sys.modules and isinstance(
        source, sys.modules["tensorflow"].data.Dataset
    )


def read(dataset: Any, request: Request) -> Table:
    """Elements are features, (features, labels) or (features, labels, weights)."""
    import tensorflow as tf

    length = int(dataset.cardinality())
    endless = length == tf.data.INFINITE_CARDINALITY
    if endless and request.predicting:
        raise InputError("A dataset to predict must end. Received: an endless one")
    most = None
    if length < 0 and not request.predicting:
        most = request.options.max_examples or (_FROM_ENDLESS if endless else _FROM_UNKNOWN)
    leaves = collect(dataset, _is_batched(dataset, request), most, endless)
    if not leaves:
        return Table({})
    drawn = len(leaves[0])
    if not endless and drawn != most:
        return arrays.read(tf.nest.pack_sequence_as(dataset.element_spec, leaves), request)

    # A repeated example would be on both sides of a validation split, so it is kept once.
    rows, repeats = _first_occurrences(leaves)
    leaves = [leaf[rows] for leaf in leaves]
    table = arrays.read(tf.nest.pack_sequence_as(dataset.element_spec, leaves), request)
    if np.ptp(repeats) > 1:
        weights = repeats / repeats.mean() * (1 if table.weights is None else table.weights.values)
        table = replace(table, weights=Cells(weights))
    return table.noting(
        f"The dataset had not ended after {drawn:,} examples, of which {len(rows):,} are "
        "distinct. Those are used; set max_examples to draw more."
    )


def collect(
    dataset: Any, batched: bool, most: int | None = None, endless: bool = False
) -> list[np.ndarray]:
    """One array for each tensor of the elements, in the order of `tf.nest.flatten`."""
    import tensorflow as tf

    specs = tf.nest.flatten(dataset.element_spec)
    if odd := [spec for spec in specs if not isinstance(spec, tf.TensorSpec)]:
        raise InputError(f"A dataset must hold dense tensors. Received: {odd[0]}")
    if not batched:
        dataset = dataset.batch(_BATCH if all(s.shape.is_fully_defined() for s in specs) else 1)
    batches, rows, size, checked = [], 0, 0, 0
    for batch in dataset.as_numpy_iterator():
        batches.append(tf.nest.flatten(batch))
        rows += len(batches[-1][0])
        size += sum(sum(map(len, a.flat)) if a.dtype == object else a.nbytes for a in batches[-1])
        if size > 1.1 * checked:
            limits.check_memory(checked := size)
        if (most and rows >= most) or (endless and size > _ENDLESS_BYTES):
            break
    return [_join(parts)[:most] for parts in zip(*batches, strict=True)]


def _join(parts: tuple[np.ndarray, ...]) -> np.ndarray:
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row for part in parts for row in part), object)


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


def _first_occurrences(leaves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct example, and how often it occurs."""

    def content(value: Any) -> bytes:
        if isinstance(value, bytes):
            return value
        return repr(value.tolist()).encode() if value.dtype == object else value.tobytes()

    keys = [
        hashlib.blake2b(b"\0".join(map(content, row)), digest_size=16).digest()
        for row in zip(*leaves, strict=True)
    ]
    _, rows, repeats = np.unique(np.array(keys, "S16"), return_index=True, return_counts=True)
    order = np.argsort(rows)
    return rows[order], repeats[order]
