"""From a schema's labels to their head, and from logits to scores in the labels' own units."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
from keras import ops

from adanet_keras import heads
from adanet_keras.data.schema import Target
from adanet_keras.errors import InputError


def head_for(targets: Sequence[Target]) -> heads.Head:
    """Returns the head that these labels call for."""
    tasks = {target.task for target in targets}
    if tasks == {"regression"}:
        return heads.Regression(len(targets))
    if len(targets) > 1:
        if tasks == {"binary"}:
            return heads.MultiLabel(len(targets))
        return heads.MultiHead([head_for([target]) for target in targets])
    return heads.Binary() if tasks == {"binary"} else heads.MultiClass(len(targets[0].classes))


def fit_head(head: heads.Head | None, targets: Sequence[Target]) -> heads.Head:
    """Returns the user's head, sized to the labels, or the usual one if none is given.

    A stored run holds no code, so a head may change the loss but not what its logits mean.
    """
    usual = head_for(targets)
    if head is None:
        return usual
    head = head.sized(usual.outputs)
    probe = ops.convert_to_tensor(np.linspace(-1.0, 2.0, usual.outputs)[None], "float32")
    given, wanted = (ops.convert_to_numpy(each.link(probe)) for each in (head, usual))
    if given.shape != wanted.shape or not np.allclose(given, wanted):
        raise InputError(f"These labels need a head with the link of {usual}. Received: {head}")
    return head


@dataclass(frozen=True)
class Scorer:
    """Scores logits by the head's metrics and the user's Keras metrics.

    With several labels a score is named LABEL/METRIC, and a metric that all share is also averaged.
    """

    head: heads.Head
    targets: Sequence[Target]
    metrics: Sequence[keras.metrics.Metric] = ()

    def __call__(
        self, logits: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
    ) -> dict[str, float]:
        parts = self.head.parts()
        if len(parts) != len(self.targets):
            return self.head.metrics(logits, labels, weights)
        scores = {
            target.name: self._score(target, head, logits[:, columns], labels[:, [i]], weights)
            for i, (target, (head, columns)) in enumerate(zip(self.targets, parts, strict=True))
        }
        first, *others = scores.values()
        if not others:
            return first
        shared = [name for name in first if all(name in each for each in others)]
        means = {name: float(np.mean([each[name] for each in scores.values()])) for name in shared}
        named = {f"{label}/{k}": v for label, each in scores.items() for k, v in each.items()}
        return means | named

    def _score(
        self,
        target: Target,
        head: heads.Head,
        logits: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None,
    ) -> dict[str, float]:
        if target.task == "regression":
            logits, labels = target.decode(logits), target.decode(labels)
        scores = head.metrics(logits, labels, weights)
        for metric in self.metrics:
            predictions = head.link(ops.convert_to_tensor(logits, "float32"))
            metric.reset_state()
            # Keras' binary metrics take the probability of the second class alone.
            metric.update_state(labels, predictions[:, -head.outputs :], sample_weight=weights)
            scores[metric.name] = float(ops.mean(metric.result()))
        return scores
