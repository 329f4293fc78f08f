"""Fixed-shape arrays, such as sequences, which users' own models take as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import keras
import numpy as np

from adanet_keras.data.schema import Column
from adanet_keras.encoding.base import Encoding


@dataclass(frozen=True)
class TensorEncoding(Encoding):
    """Gives the features `tensor_0`, `tensor_1` and so on, in the order of the columns."""

    name = "tensor"
    kinds = ("tensor",)

    columns: Sequence[str]

    @classmethod
    def fit(
        cls, columns: Sequence[Column], values: Mapping[str, np.ndarray], seconds: float
    ) -> Self:
        return cls([column.name for column in columns])

    @property
    def names(self) -> list[str]:
        """Each column's feature."""
        return [f"tensor_{index}" for index in range(len(self.columns))]

    def features(self, inputs: Mapping[str, keras.KerasTensor]) -> dict[str, keras.KerasTensor]:
        return {
            name: keras.ops.nan_to_num(inputs[column], posinf=0.0, neginf=0.0)
            for name, column in zip(self.names, self.columns, strict=True)
        }
