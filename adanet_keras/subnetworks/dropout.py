"""Dropout that costs one multiplication a step."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_STARTS = 2039  # A prime, so that a stride visits every start.
_STRIDE = 787
_ALIGNMENT = 16


class ReadyDropout(keras.layers.Layer):
    """Dropout on [rows, units] with masks drawn beforehand: drawing them would double a step.

    It is for training only. A builder's `merge` leaves it out.

    Attributes:
        strip: The masks that the last call read. A traced graph can be given others in their place.
    """

    def __init__(self, rate: float, start: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.strip: Any = None
        first = keras.initializers.Constant(start % _STARTS)
        self.start = self.add_weight((), first, "int64", trainable=False, name="start")

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training:
            return inputs
        rows, units = inputs.shape
        start = self.start.value.assign((self.start.value + _STRIDE) % _STARTS)
        # One short strip, which stays in the cache, read at aligned offsets, which need no copy.
        first, size, replica = start * _ALIGNMENT, rows * units, tf.distribute.get_replica_context()
        self.strip = self.draw(_STARTS * _ALIGNMENT + size * replica.num_replicas_in_sync)
        if replica.num_replicas_in_sync > 1:  # Each takes its rows of the whole batch's mask.
            first += size * tf.cast(replica.replica_id_in_sync_group, tf.int64)
        mask = tf.slice(self.strip, [first], [size])
        return inputs * tf.reshape(mask, [rows, units])

    def draw(self, size: int) -> tf.Tensor:
        """Returns a strip of masks at this layer's rate, as a tensor that no other layer has."""
        with tf.init_scope():
            return tf.identity(_masks(self.rate, size))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


@functools.lru_cache(maxsize=4)
def _masks(rate: float, size: int) -> tf.Tensor:
    kept = np.random.default_rng(0).random(size, np.float32) >= rate
    return tf.constant(kept / np.float32(1 - rate))
