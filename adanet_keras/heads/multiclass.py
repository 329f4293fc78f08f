"""One class of many, from a logit each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import ArrayLike

from adanet_keras.errors import InputError
from adanet_keras.heads.arguments import check_count
from adanet_keras.heads.head import RAREST, Derivatives, Head, check_classes


@dataclass(frozen=True)
class MultiClass(Head):
    """Softmax cross-entropy, for a label that is a class index.

    Without `classes`, the solver and `metrics` take the number from the logits.
    """

    classes: int | None = None

    task = "multiclass"

    def __post_init__(self) -> None:
        if self.classes is not None:
            check_count("classes", self.classes, least=2)

    @property
    def outputs(self) -> int:
        if self.classes is None:
            raise InputError("MultiClass needs `classes` where it sees no logits. Received: None")
        return self.classes

    def sized(self, outputs: int) -> Head:
        return replace(self, classes=outputs) if self.classes is None else super().sized(outputs)

    def loss(self, logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(_indices(labels), logits)

    def derivatives(self, logits: tf.Tensor, labels: tf.Tensor) -> Derivatives:
        probabilities = tf.nn.softmax(logits)
        truth = tf.one_hot(_indices(labels), logits.shape[1], dtype=logits.dtype)
        return Derivatives(probabilities - truth, probabilities, tf.expand_dims(probabilities, 1))

    def link(self, logits: Any) -> Any:
        """Returns each class's probability, [rows, classes]."""
        return ops.softmax(logits)

    def metrics(
        self, logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None
    ) -> dict[str, float]:
        """Returns `log_loss` and `accuracy`."""
        logits, labels, shares = self.read_scored(logits, labels, weights)
        truth = labels[:, 0].astype(int)
        shifted = logits - logits.max(axis=1, keepdims=True)
        losses = np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(truth)), truth]
        return {
            "log_loss": float(np.average(losses, weights=shares)),
            "accuracy": float(np.average(logits.argmax(axis=1) == truth, weights=shares)),
        }

    def prior(self, labels: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
        labels, shares = self.read_targets(labels, weights)
        rates = np.bincount(labels[:, 0].astype(int), shares, minlength=self.outputs)
        logits = np.log(np.maximum(rates, RAREST))
        return logits - logits.mean()

    def check_labels(self, labels: np.ndarray) -> None:
        check_classes(labels, self.outputs)


def _indices(labels: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.squeeze(labels, 1), tf.int32)
