"""A log link for labels that are skewed and never negative, such as counts and prices."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tensorflow as tf
from keras import ops

from adanet_keras.subnetworks.sample import Sample

_LEAST_SKEW = 0.5


@dataclass(frozen=True)
class LogLink:
    """The network learns log(label / mean) by Poisson deviance, whose optimum is still the mean.

    Attributes:
        shift: Added to a standardised label, it gives the label over its standard deviation.
        limit: The largest logarithm, which keeps predictions within the labels' range.
    """

    shift: float
    limit: float

    @classmethod
    def fit(cls, sample: Sample) -> Self | None:
        """Returns the link, or None if it does not suit the label."""
        if sample.head.task != "regression" or sample.head.outputs > 1:
            return None
        target, labels = sample.encoder.schema.targets[0], sample.labels
        shift, lowest = target.mean / target.scale, float(labels.min())
        if not 0 < shift < 10 or lowest + shift < -1e-6 or np.mean(labels**3) < _LEAST_SKEW:
            return None
        shift = max(shift, -lowest)
        return cls(shift, math.log1p(float(labels.max()) / shift))

    def standardised(self, logarithm: Any) -> Any:
        return (ops.exp(ops.minimum(logarithm, self.limit)) - 1) * self.shift

    def deviance(self, logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Scaled to be near the squared error where predictions are near the mean."""
        mean, count = logits + self.shift + 1e-6, labels + self.shift + 1e-6
        return 2 * self.shift * tf.squeeze(count * tf.math.log(count / mean) + mean - count, 1)
