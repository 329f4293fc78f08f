"""The rows of each step, from memory or from a stream."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from adanet_keras.subnetworks.sample import Sample


class Rows(NamedTuple):
    """Everything that a step gathers its batch from."""

    inputs: list[tf.Tensor]
    labels: tf.Tensor
    weights: tf.Tensor | None
    ensemble_logits: tf.Tensor | None

    @classmethod
    def of(cls, sample: Sample, features: Sequence[str], reads_ensemble: bool) -> "Rows":
        ensemble = sample.ensemble_logits if reads_ensemble else None
        arrays = cls(list(map(sample.feature, features)), sample.labels, sample.weights, ensemble)
        return tf.nest.map_structure(lambda a: a if a is None else sample.tensor(a), arrays)


class Feed:
    """Batches of some of the rows, each of which comes once a pass.

    Attributes:
        left: The most batches that the next call can take.
    """

    left = sys.maxsize

    def __init__(
        self, rows: Rows, chosen: np.ndarray, batch_size: int, random: np.random.Generator
    ) -> None:
        self._rows, self._chosen, self._size, self._random = rows, chosen, batch_size, random
        self._unseen = chosen[:0]

    def take(self, count: int) -> tuple[Rows, np.ndarray]:
        """Returns rows, and the indices into them of the next batches."""
        wanted = count * self._size
        passes = math.ceil((wanted - len(self._unseen)) / len(self._chosen))
        shuffles = [self._random.permutation(self._chosen) for _ in range(passes)]
        order = np.concatenate([self._unseen, *shuffles]) if shuffles else self._unseen
        self._unseen = order[wanted:]
        return self._rows, order[:wanted].reshape(count, self._size)


class StreamFeed(Feed):
    """Makes one pass over each window of a stream in turn."""

    def __init__(self, windows: Iterator[Rows], batch_size: int, random: np.random.Generator):
        self._windows, self._size, self._random = windows, batch_size, random
        self._open_window()

    def take(self, count: int) -> tuple[Rows, np.ndarray]:
        taken = super().take(count)
        self.left -= count
        if not self.left:
            self._open_window()
        return taken

    def _open_window(self) -> None:
        rows = next(self._windows)
        super().__init__(rows, np.arange(len(rows.labels)), self._size, self._random)
        self.left = max(1, len(rows.labels) // self._size)


def make_feed(
    sample: Sample,
    fold: int,
    rows_of: Callable[[Sample], Rows],
    batch_size: int,
    bagging: float | None,
    random: np.random.Generator,
) -> Feed:
    """Returns the feed of a fold's training rows, or of a bootstrap sample of that share."""
    units = np.arange(sample.stream.blocks) if sample.stream else sample.folds[fold].train
    if bagging:
        units = random.choice(units, math.ceil(bagging * len(units)))
    if sample.stream:
        windows = sample.windows(random.permutation(units))
        return StreamFeed(map(rows_of, windows), batch_size, random)
    return Feed(rows_of(sample), units, batch_size, random)
