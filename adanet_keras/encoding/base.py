"""What the encoding of each kind of column provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, Self

import keras
import numpy as np

from adanet_keras.data.schema import Column


class Encoding(ABC):
    """Turns some kinds of column into named features. A subclass is a frozen dataclass.

    An encoding never sees a label, so fitting it on held-out rows too leaks nothing.
    """

    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]]

    @classmethod
    @abstractmethod
    def fit(
        cls, columns: Sequence[Column], values: Mapping[str, np.ndarray], seconds: float
    ) -> Self:
        """Learns scales and vocabularies from this encoding's columns, for a run of `seconds`."""

    @abstractmethod
    def features(self, inputs: Mapping[str, keras.KerasTensor]) -> dict[str, keras.KerasTensor]:
        """Computes the features from the raw inputs, which are keyed by column name."""

    def shortcut(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns these rows' features if NumPy gives them faster than the graph, or else none."""
        return {}

    def to_json(self) -> dict[str, Any]:
        return asdict(self)  # type: ignore[call-overload]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)
