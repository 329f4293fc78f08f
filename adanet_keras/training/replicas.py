"""The devices that share each batch of one fold: this one, or those of a `tf.distribute` strategy.

Under MultiWorkerMirroredStrategy every process runs the whole search. They take the same decisions
because they read one clock, the chief's, and get the same losses from the same collectives.
"""

import functools
import hashlib
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import tensorflow as tf

from adanet_keras.errors import InputError
from adanet_keras.training.tf_config import join_workers

OnRows = Callable[[tf.Tensor], tf.Tensor]


class Replicas:
    """One device, which takes every batch whole."""

    count = 1
    is_chief = True

    def scope(self) -> AbstractContextManager[Any]:
        """Variables made inside have a copy in each replica."""
        return nullcontext()

    def now(self) -> float:
        """Returns `time.monotonic` as the chief reads it."""
        return self.agreed(time.monotonic())

    def agreed(self, value: float) -> float:
        """Returns the chief's value."""
        return value

    def all_have(self, text: str) -> bool:
        """Whether every process gives the same text."""
        return True

    def split(self, function: OnRows, rows: tf.Tensor) -> tf.Tensor:
        """Gives each replica an equal part of the rows, and sums this process's results."""
        return function(rows)

    def total(self, value: tf.Tensor) -> tf.Tensor:
        """Returns the sum of each process's value."""
        return value

    def joined(self, function: OnRows, rows: tf.Tensor) -> tf.Tensor:
        """Returns `function(rows)`, of which each replica computes a part."""
        return function(rows)

    def align(self, variables: Sequence[keras.Variable]) -> None:
        """Gives every copy of these variables the first replica's value."""


class Distributed(Replicas):
    """The replicas of a mirrored strategy."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._strategy, self.count = strategy, strategy.num_replicas_in_sync
        self._local = len(strategy.extended.worker_devices)
        self.is_chief = strategy.extended.should_checkpoint
        self._total = tf.function(self.total, autograph=False)

    def scope(self) -> AbstractContextManager[Any]:
        return self._strategy.scope()

    def agreed(self, value: float) -> float:
        return self._sum(value if self.is_chief else 0)

    def all_have(self, text: str) -> bool:
        digest = int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])
        return not self._sum(self.agreed(digest) != digest)

    def split(self, function: OnRows, rows: tf.Tensor) -> tf.Tensor:
        return tf.add_n(self._strategy.experimental_local_results(self._run(function, rows)))

    def total(self, value: tf.Tensor) -> tf.Tensor:
        shares = self._strategy.run(lambda: tf.where(_place() % self._local == 0, value, 0))
        return self._strategy.reduce("SUM", shares, axis=None)

    def joined(self, function: OnRows, rows: tf.Tensor) -> tf.Tensor:
        size = tf.size(rows)
        padded = tf.gather(rows, tf.range(size + -size % self.count) % size)
        return self._strategy.gather(self._run(function, padded), axis=0)[:size]

    def align(self, variables: Sequence[keras.Variable]) -> None:
        for variable in variables:
            own = self._strategy.run(functools.partial(_if_first, variable))
            variable.assign(self._strategy.reduce("SUM", own, axis=None))

    def _run(self, function: OnRows, rows: tf.Tensor) -> Any:
        parts = tf.stack(tf.split(rows, self.count))
        return self._strategy.run(lambda: function(parts[_place()]))

    def _sum(self, value: float) -> float:
        return float(self._total(tf.constant(float(value), tf.float64)))


def find_replicas(mirrored: bool) -> Replicas:
    """Returns those of the strategy in scope, of TF_CONFIG, of this machine, or just one."""
    if tf.distribute.has_strategy():
        strategy = tf.distribute.get_strategy()
    elif "TF_CONFIG" in os.environ:
        strategy = join_workers()
    else:
        strategy = tf.distribute.MirroredStrategy() if mirrored else None
    if strategy is None or strategy.num_replicas_in_sync == 1:
        return Replicas()
    if not isinstance(
        strategy, tf.distribute.MirroredStrategy | tf.distribute.MultiWorkerMirroredStrategy
    ):
        raise InputError(
            "A strategy must be MirroredStrategy or MultiWorkerMirroredStrategy. "
            f"Received: {type(strategy).__name__}"
        )
    return Distributed(strategy)


def _place() -> tf.Tensor:
    return tf.distribute.get_replica_context().replica_id_in_sync_group


def _if_first(variable: keras.Variable) -> tf.Tensor:
    return tf.where(_place() == 0, variable.value, 0)
