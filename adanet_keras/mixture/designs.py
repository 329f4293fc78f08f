"""The linear maps from mixture weights to logits, one for each kind of weight.

Weights are a flat vector, so that the solvers need not know which kind they are solving for.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import tensorflow as tf


class Design(ABC):
    """A linear map from weights to [rows, outputs] logits, given what the members computed."""

    rank: ClassVar[int] = 3
    dtype: ClassVar[tf.DType] = tf.float64

    def __init__(self, features: tf.Tensor, outputs: int) -> None:
        self.features = features
        self.outputs = outputs

    @abstractmethod
    def forward(self, weights: tf.Tensor) -> tf.Tensor:
        """Returns the logits."""

    @abstractmethod
    def backward(self, gradient: tf.Tensor) -> tf.Tensor:
        """Turns a gradient in the logits into one in the weights."""


class Scalar(Design):
    """Features are [rows, outputs, members] and weights [members]."""

    def __init__(self, features: tf.Tensor, outputs: int) -> None:
        super().__init__(features, outputs)
        self.columns = tf.reshape(features, [-1, tf.shape(features)[2]])

    def forward(self, weights: tf.Tensor) -> tf.Tensor:
        return tf.reshape(self.columns @ tf.reshape(weights, [-1, 1]), [-1, self.outputs])

    def backward(self, gradient: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.reshape(gradient, [1, -1]) @ self.columns, [-1])


class Vector(Design):
    """Features are [members, rows, outputs] and weights [members, outputs]."""

    def forward(self, weights: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.features * tf.reshape(weights, [-1, 1, self.outputs]), 0)

    def backward(self, gradient: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.reduce_sum(self.features * gradient, 1), [-1])


class Matrix(Design):
    """Features are [rows, units] and weights [units, outputs].

    The two products are most of a solve, and take a fifth of the time in float32.
    """

    rank = 2
    dtype = tf.float32

    def forward(self, weights: tf.Tensor) -> tf.Tensor:
        matrix = tf.cast(tf.reshape(weights, [-1, self.outputs]), self.dtype)
        return tf.cast(self.features @ matrix, tf.float64)

    def backward(self, gradient: tf.Tensor) -> tf.Tensor:
        product = tf.matmul(tf.cast(gradient, self.dtype), self.features, transpose_a=True)
        return tf.cast(tf.reshape(tf.transpose(product), [-1]), tf.float64)
