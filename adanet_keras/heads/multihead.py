"""Several tasks that share one model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import ArrayLike

from adanet_keras.errors import InputError
from adanet_keras.heads.arguments import read_nonnegative
from adanet_keras.heads.head import Derivatives, Head


@dataclass(frozen=True, init=False)
class MultiHead(Head):
    """The weighted sum of the heads' losses. Their logits and labels lie side by side, in order.

    Every weight is 1 unless `weights` is given.
    """

    heads: tuple[Head, ...]
    weights: tuple[float, ...]

    task = "multihead"

    def __init__(self, heads: Sequence[Head], weights: Sequence[float] | None = None) -> None:
        if not isinstance(heads, Sequence) or {isinstance(head, Head) for head in heads} != {True}:
            raise InputError(f"`heads` must be a list of one or more heads. Received: {heads!r}")
        given = np.ones(len(heads)) if weights is None else weights
        checked = read_nonnegative("weights", given, (len(heads),))
        if not checked.any():
            raise InputError(f"`weights` must be positive for some head. Received: {weights}")
        object.__setattr__(self, "heads", tuple(heads))
        object.__setattr__(self, "weights", tuple(checked.tolist()))

    @property
    def outputs(self) -> int:
        return sum(head.outputs for head in self.heads)

    @property
    def label_width(self) -> int:
        return sum(head.label_width for head in self.heads)

    def loss(self, logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        # The gradient of one split is one concatenation; that of each slice is a padded copy.
        pieces = zip(
            self.heads,
            self.weights,
            tf.split(logits, [head.outputs for head in self.heads], axis=1),
            tf.split(labels, [head.label_width for head in self.heads], axis=1),
            strict=True,
        )
        return tf.add_n([weight * head.loss(own, truth) for head, weight, own, truth in pieces])

    def derivatives(self, logits: tf.Tensor, labels: tf.Tensor) -> Derivatives:
        gradients, diagonals, factors = [], [], []
        for (head, own, truth), weight in zip(self._layout(), self.weights, strict=True):
            each = head.derivatives(logits[:, own], labels[:, truth])
            gradients.append(weight * each.gradient)
            diagonals.append(weight * each.diagonal)
            if each.factors is not None:
                margins = [[0, 0], [0, 0], [own.start, self.outputs - own.stop]]
                factors.append(tf.pad(weight**0.5 * each.factors, margins))
        stacked = tf.concat(factors, 1) if factors else None
        return Derivatives(tf.concat(gradients, 1), tf.concat(diagonals, 1), stacked)

    def link(self, logits: Any) -> Any:
        """Returns the heads' predictions side by side."""
        return ops.concatenate([head.link(logits[:, own]) for head, own, _ in self._layout()], -1)

    def metrics(
        self, logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None
    ) -> dict[str, float]:
        """Returns every head's metrics under its position, such as `0/accuracy` and `1/rmse`."""
        logits, labels, shares = self.read_scored(logits, labels, weights)
        return {
            f"{position}/{name}": score
            for position, (head, own, truth) in enumerate(self._layout())
            for name, score in head.metrics(logits[:, own], labels[:, truth], shares).items()
        }

    def prior(self, labels: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
        labels, shares = self.read_targets(labels, weights)
        priors = [head.prior(labels[:, truth], shares) for head, _, truth in self._layout()]
        return np.concatenate(priors)

    def parts(self) -> list[tuple[Head, slice]]:
        return [
            (part, slice(own.start + columns.start, own.start + columns.stop))
            for head, own, _ in self._layout()
            for part, columns in head.parts()
        ]

    def check_labels(self, labels: np.ndarray) -> None:
        for head, _, truth in self._layout():
            head.check_labels(labels[:, truth])

    def _layout(self) -> Iterator[tuple[Head, slice, slice]]:
        """Yields each head with its logit columns and its label columns."""
        logit = label = 0
        for head in self.heads:
            yield head, slice(logit, logit + head.outputs), slice(label, label + head.label_width)
            logit += head.outputs
            label += head.label_width
