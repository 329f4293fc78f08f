"""Convolution with batch normalisation, and augmentation, as they train fastest on a CPU."""

import functools
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from adanet_keras.subnetworks.stock import TrainingLayer, applied

_EPSILON = 1e-4
_NEWEST_BATCH = 0.15  # Its share of the running mean and variance.


@functools.cache
def training_dtype() -> str:
    """Returns bfloat16 where the CPU multiplies in it. Emulated, it is slower than float32."""
    if tf.config.get_visible_devices("GPU") or os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0":
        return "float32"
    with suppress(OSError):
        if re.search(r"\bavx512_bf16\b", Path("/proc/cpuinfo").read_text()):
            return "bfloat16"
    return "float32"


class NormalisedConvolution(TrainingLayer):
    """Convolution, optional 2 × 2 max pooling, batch normalisation and ReLU.

    Pooling first leaves a quarter of the values to normalise. Normalisation has no learned scale,
    so it never changes which value is largest and folds into the kernel across the pooling.
    """

    def __init__(self, filters: int, pool: bool = False, stride: int = 1) -> None:
        super().__init__(autocast=False)
        self.filters, self.pool, self.stride = filters, pool, stride
        self.size = 2 * stride + 1

    def build(self, input_shape: Any) -> None:
        shape = (self.size, self.size, input_shape[-1], self.filters)
        start = keras.initializers.VarianceScaling(1.0, distribution="uniform")
        self.kernel = self.add_weight(shape, start, name="kernel")
        self.offset = self.add_weight((self.filters,), "zeros", name="offset")
        self.mean = self.add_weight((self.filters,), "zeros", trainable=False)
        self.variance = self.add_weight((self.filters,), "ones", trainable=False)
        self.batches = self.add_weight((), "zeros", trainable=False)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        x, kernel = (tf.cast(each, training_dtype()) for each in (inputs, self.kernel.value))
        x = tf.nn.conv2d(x, kernel, self.stride, "SAME")
        if self.pool:
            x = tf.nn.max_pool2d(x, 2, 2, "SAME")
        # Keras' own layer is made of separate ops, which take six times as long as this kernel.
        x, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=x,
            scale=tf.ones(self.filters),
            offset=self.offset.value,
            mean=self.mean.value,
            variance=self.variance.value,
            epsilon=_EPSILON,
            is_training=bool(training),
        )
        if training:
            # A plain mean at first, so that even a few steps leave no trace of the start.
            share = tf.maximum(_NEWEST_BATCH, 1 / self.batches.value.assign_add(1.0))
            self.mean.assign_add(share * (mean - self.mean))
            self.variance.assign_add(share * (variance - self.variance))
        return tf.nn.relu(x)

    def compute_output_shape(self, input_shape: Any) -> Any:
        rows, *sides, _ = input_shape
        return rows, *(-(-side // (self.stride * (1 + self.pool))) for side in sides), self.filters

    def stock(self, *inputs: Any) -> Any:
        kernel, offset, mean, variance, _ = self.get_weights()
        scale = 1 / np.sqrt(variance + _EPSILON)
        layer = keras.layers.Conv2D(
            self.filters,
            self.size,
            self.stride,
            "same",
            activation="relu",
            kernel_initializer="zeros",
        )
        x = applied(layer, inputs[0], kernel * scale, offset - mean * scale)
        return keras.layers.MaxPooling2D(padding="same")(x) if self.pool else x


class Augmentation(TrainingLayer):
    """Moves each image by up to a share of its size, repeating the edge, and may mirror it."""

    def __init__(self, shift: float, mirror: bool, seed: int) -> None:
        super().__init__()
        self.shift, self.mirror = shift, mirror
        self.seeds = keras.random.SeedGenerator(seed)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training:
            return inputs
        draws = tf.random.stateless_uniform((3, tf.shape(inputs)[0], 1), self.seeds.next())
        for axis in (1, 2):
            side = inputs.shape[axis]
            reach = max(1, round(self.shift * side)) if self.shift else 0
            moves = tf.cast(draws[axis] * (2 * reach + 1), tf.int32) - reach
            places = tf.clip_by_value(tf.range(side) + moves, 0, side - 1)
            if axis == 2 and self.mirror:
                places = tf.where(draws[0] < 0.5, places, side - 1 - places)
            inputs = tf.gather(inputs, places, axis=axis, batch_dims=1)
        return inputs

    def compute_output_spec(self, inputs: keras.KerasTensor, training: bool = False) -> Any:
        return keras.KerasTensor(inputs.shape, inputs.dtype)

    def stock(self, *inputs: Any) -> Any:
        return inputs[0]
