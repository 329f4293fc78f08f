"""Two classes from one logit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import ArrayLike

from adanet_keras.heads.head import RAREST, Derivatives, Head, check_classes


@dataclass(frozen=True)
class Binary(Head):
    """The logistic loss log(1 + eᶠ) − y·f, for a label y of 0 or 1."""

    task = "binary"

    def loss(self, logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.squeeze(logistic_loss(logits, labels), 1)

    def derivatives(self, logits: tf.Tensor, labels: tf.Tensor) -> Derivatives:
        probability = tf.sigmoid(logits)
        return Derivatives(probability - labels, probability * (1 - probability))

    def link(self, logits: Any) -> Any:
        """Returns the probabilities of class 0 and class 1, [rows, 2]."""
        return ops.sigmoid(ops.concatenate([ops.negative(logits), logits], axis=-1))

    def metrics(
        self, logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None
    ) -> dict[str, float]:
        """Returns `log_loss`, `accuracy` and, when both classes are present, `auc`."""
        logits, labels, shares = self.read_scored(logits, labels, weights)
        scores, positive = logits[:, 0], labels[:, 0] == 1
        losses = np.logaddexp(0, np.where(positive, -scores, scores))
        metrics = {
            "log_loss": float(np.average(losses, weights=shares)),
            "accuracy": float(np.average((scores > 0) == positive, weights=shares)),
        }
        if shares[positive].any() and shares[~positive].any():
            metrics["auc"] = _auc(scores, shares * positive, shares * ~positive)
        return metrics

    def prior(self, labels: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
        labels, shares = self.read_targets(labels, weights)
        rate = np.clip(np.average(labels, 0, shares), RAREST, 1 - RAREST)
        return np.log(rate / (1 - rate))

    def check_labels(self, labels: np.ndarray) -> None:
        check_classes(labels, 2)


def logistic_loss(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Returns the loss of each logit, in a third of the operations of TensorFlow's own."""
    return tf.nn.softplus(logits) - tf.cast(labels, logits.dtype) * logits


def _auc(scores: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> float:
    """Returns the chance that a positive outscores a negative, a tie counting half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    tied = np.bincount(ranks, negatives)
    below = np.cumsum(tied)
    return float(np.average((below - tied / 2)[ranks] / below[-1], weights=positives))
