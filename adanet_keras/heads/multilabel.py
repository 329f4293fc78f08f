"""Several yes-or-no labels a row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import ArrayLike

from adanet_keras.heads.arguments import check_count
from adanet_keras.heads.binary import Binary, logistic_loss
from adanet_keras.heads.head import Derivatives, Head


@dataclass(frozen=True)
class MultiLabel(Head):
    """The logistic loss, averaged over `labels` columns of 0 or 1."""

    labels: int

    task = "multilabel"

    def __post_init__(self) -> None:
        check_count("labels", self.labels, least=1)

    @property
    def outputs(self) -> int:
        return self.labels

    @property
    def label_width(self) -> int:
        return self.labels

    def loss(self, logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(logistic_loss(logits, labels), 1)

    def derivatives(self, logits: tf.Tensor, labels: tf.Tensor) -> Derivatives:
        each = Binary().derivatives(logits, labels)
        return Derivatives(each.gradient / self.labels, each.diagonal / self.labels)

    def link(self, logits: Any) -> Any:
        """Returns the probability that each label is 1, [rows, labels]."""
        return ops.sigmoid(logits)

    def metrics(
        self, logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None
    ) -> dict[str, float]:
        """Returns each binary metric's mean over the labels that have it."""
        logits, labels, shares = self.read_scored(logits, labels, weights)
        scores: dict[str, list[float]] = {}
        for head, column in self.parts():
            for name, score in head.metrics(logits[:, column], labels[:, column], shares).items():
                scores.setdefault(name, []).append(score)
        return {name: float(np.mean(each)) for name, each in scores.items()}

    def prior(self, labels: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
        labels, shares = self.read_targets(labels, weights)
        return np.concatenate([Binary().prior(column, shares) for column in labels.T])

    def parts(self) -> list[tuple[Head, slice]]:
        return [(Binary(), slice(column, column + 1)) for column in range(self.labels)]

    def check_labels(self, labels: np.ndarray) -> None:
        Binary().check_labels(labels)
