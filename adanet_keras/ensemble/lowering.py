"""Rewrites a member's graph into equal ops that run faster and that every converter takes.

The result holds Python functions, so it is for tracing and is never saved as a Keras model.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from adanet_keras.ensemble.ensemble import Ensemble

# How a table member holds its folds: on one input that they share, or on an input each.
_SHARED, _SEPARATE = "bi,iko->bko", "bki,kio->bko"
_BIASES = (None, "ko")


def lowered(ensemble: Ensemble) -> Ensemble:
    members = [replace(member, model=_lower(member.model)) for member in ensemble.members]
    return replace(ensemble, members=members)


def _lower(model: keras.Model) -> keras.Model:
    return keras.models.clone_model(
        model, clone_function=_replace, call_function=_call, recursive=True
    )


def _replace(layer: keras.Layer) -> keras.Layer:
    is_tree_table = type(layer) is keras.layers.Embedding and layer.dtype == "int32"
    return _Gather(layer.embeddings, name=_fresh_name()) if is_tree_table else layer


def _call(operation: Any, *args: Any, **kwargs: Any) -> Any:
    is_einsum = type(operation) is keras.layers.EinsumDense
    if is_einsum and operation.equation in (_SHARED, _SEPARATE) and operation.bias_axes in _BIASES:
        return _products(operation)(*args)
    is_sum = type(operation).__name__ == "Add" and not isinstance(operation, keras.Layer)
    if is_sum and isinstance(args[1], np.ndarray | tf.Tensor) and _are_int32(args):
        # Keras adds a constant vector with BiasAdd, which LiteRT has only for floats.
        return _IntegerSum(args[1], name=_fresh_name())(args[0])
    return operation(*args, **kwargs)


def _products(layer: keras.layers.EinsumDense) -> keras.Layer:
    """Returns the layer as plain matrix products, whose constant kernels are packed only once."""
    kernel, bias = layer.kernel.numpy(), None if layer.bias is None else layer.bias.numpy()
    folds, units = kernel.shape[1 if layer.equation == _SHARED else 0], kernel.shape[2]

    def apply(x: tf.Tensor) -> tf.Tensor:
        if layer.equation == _SHARED:
            y = tf.matmul(x, kernel.reshape(-1, folds * units))
        elif units == 1:
            y = tf.reduce_sum(x * kernel[:, :, 0], axis=2)
        else:
            by_fold = tf.matmul(tf.transpose(x, (1, 0, 2)), kernel)
            y = tf.reshape(tf.transpose(by_fold, (1, 0, 2)), (-1, folds * units))
        if bias is not None:
            y = tf.nn.bias_add(y, bias.reshape(-1))
        return layer.activation(tf.reshape(y, (-1, folds, units)))

    return keras.layers.Lambda(apply, (folds, units), name=_fresh_name())


def _are_int32(tensors: Sequence[Any]) -> bool:
    return all(getattr(tensor, "dtype", None) == "int32" for tensor in tensors)


def _fresh_name() -> str:
    """An automatic name could be one that a loaded model already has."""
    return f"lowered_{keras.backend.get_uid('lowered')}"


class _Gather(keras.Layer):
    """Spares the three passes that Keras spends on negative indices, which never occur.

    The table stays a variable. A constant would be copied into the graph for every step down.
    """

    def __init__(self, table: keras.Variable, name: str) -> None:
        super().__init__(name=name, dtype=table.dtype)
        self._table = table

    def call(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._table.value, indices)

    def compute_output_spec(self, indices: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((*indices.shape, self._table.shape[1]), self.dtype)


class _IntegerSum(keras.Layer):
    def __init__(self, constant: Any, name: str) -> None:
        super().__init__(name=name)
        self._constant = np.asarray(constant)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.add(x, self._constant)
