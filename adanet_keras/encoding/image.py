"""Images of any size as images of the size that the members were trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import keras
import numpy as np
from keras import ops

from adanet_keras.data.schema import Column
from adanet_keras.encoding.base import Encoding


@dataclass(frozen=True)
class ImageEncoding(Encoding):
    """Gives the uint8 features `image`, `image_1` and so on, in the order of the columns.

    Members scale the pixels themselves, since floats would take four times the memory.

    Attributes:
        shapes: Each column's height, width and channels.
    """

    name = "image"
    kinds = ("image",)

    columns: Sequence[str]
    shapes: Sequence[Sequence[int]]

    @classmethod
    def fit(
        cls, columns: Sequence[Column], values: Mapping[str, np.ndarray], seconds: float
    ) -> Self:
        return cls([column.name for column in columns], [list(column.shape) for column in columns])

    @property
    def names(self) -> list[str]:
        """Each column's feature."""
        return [f"image_{index}" if index else "image" for index in range(len(self.columns))]

    def features(self, inputs: Mapping[str, keras.KerasTensor]) -> dict[str, keras.KerasTensor]:
        features = {}
        for name, column, shape in zip(self.names, self.columns, self.shapes, strict=True):
            # With antialiasing this is Pillow's bilinear filter, which resizes image files.
            pixels = ops.cast(inputs[column], "float32")
            resized = ops.image.resize(pixels, tuple(shape[:2]), antialias=True)
            features[name] = ops.cast(ops.round(resized), "uint8")
        return features

    def shortcut(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        images = [values[column] for column in self.columns]
        fitting = [each.shape[1:] for each in images] == list(map(tuple, self.shapes))
        return dict(zip(self.names, images, strict=True)) if fitting else {}
