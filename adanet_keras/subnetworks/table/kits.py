"""Two ways to make one network's layers: fresh for a fold, or all trained folds side by side."""

import itertools
from collections.abc import Sequence
from typing import Any, Protocol

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from adanet_keras.subnetworks.dropout import ReadyDropout


class Kit(Protocol):
    """Makes layers. The last axis of every tensor holds its units."""

    def dense(
        self, name: str, x: Any, kernel: np.ndarray, bias: Any = None, gain: Any = None
    ) -> Any:
        """A linear layer with these starting values. `gain` scales the kernel; see `Linear`."""

    def embed(self, name: str, codes: Any, rows: int, units: int) -> Any:
        """Each code's vector, concatenated."""

    def drop(self, x: Any, rate: float) -> Any: ...

    def outputs(self, logits: Any, hidden: Sequence[Any]) -> tuple[Any, Sequence[Any]]: ...


class Linear(keras.layers.Layer):
    """A dense layer whose kernel may be multiplied by a fixed gain and a learned scale an input.

    The scale lets training select features, the more so under the L1 penalty `sparsity`. On the
    kernel it costs far less than on the batch, whose gradient is then never needed.
    """

    def __init__(
        self, name: str, kernel: np.ndarray, bias: Any, gain: Any, sparsity: float
    ) -> None:
        super().__init__(name=name)
        self.units = kernel.shape[1]
        self.kernel = self._weight("kernel", kernel)
        self.bias = None if bias is None else self._weight("bias", np.zeros(self.units) + bias)
        self.gain = None if gain is None else np.asarray(gain, np.float32)
        penalty = keras.regularizers.L1(sparsity) if sparsity else None
        self.scale = None if gain is None else self._weight("scale", np.ones(len(kernel)), penalty)

    def _weight(self, name: str, value: np.ndarray, penalty: Any = None) -> keras.Variable:
        start = value.astype(np.float32)
        return self.add_weight(value.shape, lambda *_, **__: start, regularizer=penalty, name=name)

    def scaled_kernel(self) -> tf.Tensor:
        if self.scale is None:
            return self.kernel.value
        return self.kernel.value * (tf.expand_dims(self.scale.value, 1) * self.gain)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = tf.matmul(inputs, self.scaled_kernel())
        return outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias.value)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0], self.units


class FoldKit:
    """Layers for training one fold.

    Their names recur in each fold: TensorFlow takes five times as long over a variable's new name.
    """

    def __init__(self, random: np.random.Generator, sparsity: float) -> None:
        self._random, self._sparsity = random, sparsity
        self._dropouts = itertools.count()

    def dense(
        self, name: str, x: Any, kernel: np.ndarray, bias: Any = None, gain: Any = None
    ) -> Any:
        return Linear(name, kernel, bias, gain, self._sparsity)(x)

    def embed(self, name: str, codes: Any, rows: int, units: int) -> Any:
        # Rows start near zero, so a value that training rarely sees has almost no effect.
        start = keras.initializers.RandomNormal(stddev=0.02, seed=int(self._random.integers(2**30)))
        vectors = keras.layers.Embedding(rows, units, start, name=name)(codes)
        return ops.reshape(vectors, (-1, codes.shape[1] * units))

    def drop(self, x: Any, rate: float) -> Any:
        if not rate:
            return x
        start = int(self._random.integers(2**30))
        return ReadyDropout(rate, start, name=f"dropout_{next(self._dropouts)}")(x)

    def outputs(self, logits: Any, hidden: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
        return logits, hidden


class FusedKit:
    """Stock layers that hold every fold's weights. Tensors are [rows, folds, units]."""

    def __init__(self, models: Sequence[keras.Model]) -> None:
        self._models, self._folds = models, len(models)

    def dense(
        self, name: str, x: Any, kernel: np.ndarray, bias: Any = None, gain: Any = None
    ) -> Any:
        trained = [model.get_layer(name) for model in self._models]
        weights = [_rounded(np.stack([each.scaled_kernel().numpy() for each in trained]))]
        if bias is not None:
            weights.append(np.stack([each.bias.numpy() for each in trained]))
        units, shared = kernel.shape[1], len(x.shape) == 2
        if shared:
            weights[0] = weights[0].transpose(1, 0, 2)
        layer = keras.layers.EinsumDense(
            "bi,iko->bko" if shared else "bki,kio->bko",
            (self._folds, units),
            bias_axes=None if bias is None else "ko",
            kernel_initializer="zeros",
            name=name,
        )
        outputs = layer(x)
        layer.set_weights(weights)
        return outputs

    def embed(self, name: str, codes: Any, rows: int, units: int) -> Any:
        layer = keras.layers.Embedding(rows, self._folds * units, "zeros", name=name)
        vectors = ops.reshape(layer(codes), (-1, codes.shape[1], self._folds, units))
        tables = [model.get_layer(name).get_weights()[0] for model in self._models]
        layer.set_weights([np.concatenate(tables, axis=1)])
        by_fold = ops.transpose(vectors, (0, 2, 1, 3))
        return ops.reshape(by_fold, (-1, self._folds, codes.shape[1] * units))

    def drop(self, x: Any, rate: float) -> Any:
        return x

    def outputs(self, logits: Any, hidden: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
        flat = [ops.reshape(layer, (-1, self._folds * layer.shape[2])) for layer in hidden]
        return ops.mean(logits, axis=1), flat


def _rounded(kernel: np.ndarray) -> np.ndarray:
    """Keeps 8 significant bits, far finer than training's noise, so that files compress well."""
    return tf.cast(tf.cast(kernel, tf.bfloat16), tf.float32).numpy()
