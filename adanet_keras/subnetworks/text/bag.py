"""The weighted sum of a text's terms' vectors."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from adanet_keras.subnetworks.stock import TrainingLayer, applied


class Bag(TrainingLayer):
    """An embedding bag that skips padding, and whose gradient has only the rows that it read.

    Args:
        terms: The rows of its table. Higher ids are ignored.
        dropout: The share of a text's terms that a training step leaves out.
        spread: Of the vectors' starting values.
    """

    def __init__(self, terms: int, units: int, dropout: float, spread: float, seed: int) -> None:
        super().__init__()
        self.terms, self.units, self.dropout = terms, units, dropout
        self.seeds = keras.random.SeedGenerator(seed)
        start = keras.initializers.RandomUniform(-spread, spread) if spread else "zeros"
        self.embeddings = self.add_weight((terms, units), start, name="embeddings")

    def call(self, ids: tf.Tensor, weights: tf.Tensor, training: bool = False) -> tf.Tensor:
        places = tf.where((ids > 0) & (ids < self.terms))
        if training and self.dropout:
            draws = tf.random.stateless_uniform(tf.shape(places)[:1], self.seeds.next())
            places = tf.boolean_mask(places, draws >= self.dropout)
        values = tf.gather_nd(weights, places) / (1 - self.dropout * bool(training))
        used, columns = tf.unique(tf.gather_nd(ids, places), tf.int64)
        shape = tf.stack([tf.shape(ids, tf.int64)[0], tf.size(used, tf.int64)])
        matrix = tf.SparseTensor(tf.stack([places[:, 0], columns], axis=1), values, shape)
        sums = tf.sparse.sparse_dense_matmul(matrix, tf.gather(self.embeddings.value, used))
        return tf.ensure_shape(sums, (ids.shape[0], self.units))

    def compute_output_spec(self, ids: Any, weights: Any, training: bool = False) -> Any:
        return keras.KerasTensor((ids.shape[0], self.units))

    def stock(self, *inputs: Any) -> Any:
        return summed(self.embeddings.numpy(), *inputs)


def summed(table: Any, ids: Any, weights: Any) -> Any:
    """Does a `Bag`'s work with stock layers."""
    table[0] = 0
    known = ids * ops.cast(ids < len(table), "int32")
    vectors = applied(keras.layers.Embedding(*table.shape, "zeros"), known, table)
    return ops.squeeze(ops.matmul(ops.expand_dims(weights, 1), vectors), 1)
