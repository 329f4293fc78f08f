"""One or several numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from adanet_keras.heads.arguments import check_count
from adanet_keras.heads.head import Derivatives, Head


@dataclass(frozen=True)
class Regression(Head):
    """The squared error (f − y)², averaged over the outputs."""

    outputs: int = 1

    task = "regression"

    def __post_init__(self) -> None:
        check_count("outputs", self.outputs, least=1)

    @property
    def label_width(self) -> int:
        return self.outputs

    def loss(self, logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        errors = tf.square(logits - tf.cast(labels, logits.dtype))
        return tf.squeeze(errors, 1) if self.outputs == 1 else tf.reduce_mean(errors, 1)

    def derivatives(self, logits: tf.Tensor, labels: tf.Tensor) -> Derivatives:
        curvature = tf.ones_like(logits) * (2 / self.outputs)
        return Derivatives(curvature * (logits - labels), curvature)

    def link(self, logits: Any) -> Any:
        """Returns the values, [rows, outputs]."""
        return logits

    def metrics(
        self, logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None
    ) -> dict[str, float]:
        """Returns `rmse` and `mae` over all outputs, and the mean of the outputs' `r2`.

        A constant label has an `r2` of 1 if it is predicted exactly, and otherwise 0.
        """
        logits, labels, shares = self.read_scored(logits, labels, weights)
        errors = logits - labels
        squared = np.average(errors**2, 0, shares)
        # Measured from one of its own values, a constant label has a variance of exactly zero.
        offsets = labels - labels[shares.argmax()]
        variance = np.average((offsets - np.average(offsets, 0, shares)) ** 2, 0, shares)
        varies = variance > np.finfo(np.float32).tiny
        unexplained = np.divide(squared, variance, out=np.sign(squared), where=varies)
        return {
            "rmse": float(np.sqrt(squared.mean())),
            "mae": float(np.average(np.abs(errors), 0, shares).mean()),
            "r2": float(1 - unexplained.mean()),
        }

    def prior(self, labels: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
        labels, shares = self.read_targets(labels, weights)
        return np.average(labels, 0, shares)

    def parts(self) -> list[tuple[Head, slice]]:
        single = replace(self, outputs=1)
        return [(single, slice(column, column + 1)) for column in range(self.outputs)]
