"""The image network: stages that each halve the image, with residual blocks between them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from adanet_keras.encoding import ImageEncoding
from adanet_keras.encoding.table import joined
from adanet_keras.subnetworks.builder import BuildContext, Recipe
from adanet_keras.subnetworks.image.layers import Augmentation, NormalisedConvolution
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.stock import StockNetwork

_LAST_SIDE = 4


class _Stage(NamedTuple):
    filters: int
    stride: int
    pool: bool
    blocks: Sequence[int]  # The convolutions in each residual block.


@dataclass(frozen=True)
class ImageNetwork(StockNetwork):
    """One point of the image search space.

    Attributes:
        width: The filters of the first stage. The next two stages each double them.
        stem: Whether a thin convolution reads the image before the first stage halves it.
        skips: Whether every stage has a residual block of one convolution.
        blocks: Residual blocks of two, which are dealt to the stages after the first in turn.
        shift, mirror: The augmentation: how far images move, as a share, and whether they flip.
        share: Trains on a bootstrap sample of this share of the rows, if below 1.
        seconds: As in `Recipe`.
    """

    space: str = "image"
    width: int = 16
    stem: bool = False
    skips: bool = False
    blocks: int = 0
    shift: float = 0.0
    mirror: bool = False
    share: float = 1.0
    seconds: float | None = None
    batch_size: int = 64
    learning_rate: float = 0.008
    weight_decay: float = 0.07
    dropout: float = 0.1

    @property
    def name(self) -> str:
        augmentation = "_shift" * bool(self.shift) + "_mirror" * self.mirror
        return f"resnet_{self.stem + self.skips + self.blocks}x{self.width}{augmentation}"

    @property
    def recipe(self) -> Recipe:
        bagging = self.share if self.share < 1 else None
        checkpoints = int(np.clip(self.epochs / 5, 1, 6))
        recipe = replace(super().recipe, checkpoints=checkpoints, seconds=self.seconds)
        # `epochs` counts passes over all the rows, and the recipe's those over the sample.
        return replace(recipe, bagging=bagging, epochs=self.epochs / self.share)

    def build(self, context: BuildContext) -> keras.Model:
        hidden = self.trunk(context)
        return context.model(self.logits(hidden, context), [hidden])

    def trunk(self, context: BuildContext) -> Any:
        """Returns the last stage of every image column, as one vector a row."""
        vectors = []
        for feature, shape in _images(context.sample).items():
            x = context.input(feature)
            if self.shift or self.mirror:
                x = Augmentation(self.shift, self.mirror, int(context.random.integers(2**30)))(x)
            x = keras.layers.Rescaling(2 / 255, -1)(x)
            for filters, stride, pool, blocks in self._stages(shape):
                x = NormalisedConvolution(filters, pool, stride)(x)
                for length in blocks:
                    branch = x
                    for _ in range(length):
                        branch = NormalisedConvolution(filters)(branch)
                    x = x + branch
            vectors.append(ops.reshape(x, (-1, math.prod(x.shape[1:]))))
        return keras.layers.Rescaling(1 / _LAST_SIDE)(joined(vectors))

    def count_operations(self, sample: Sample) -> float:
        work, parameters = 0.0, 0.0
        for height, width, channels in _images(sample).values():
            pixels = float(height * width)
            for filters, stride, pool, blocks in self._stages((height, width)):
                pixels /= stride**2
                kernels = (2 * stride + 1) ** 2 * channels * filters, 9 * sum(blocks) * filters**2
                work += pixels * (2 * kernels[0] + 150 * filters)
                pixels /= 4 if pool else 1
                work += pixels * (2 * kernels[1] + 150 * filters * (1 + sum(blocks)))
                parameters, channels = parameters + sum(kernels), filters
            work += 3 * pixels * channels * sample.head.outputs
        return self.batch_size * work + 150 * parameters + 3e7

    def _stages(self, shape: Sequence[int]) -> Iterator[_Stage]:
        """A narrow network strides over a large image, as its few filters could not use it."""
        stride = max(1, round(max(shape[:2]) / max(32, 4 * self.width / 3)))
        halvings = math.ceil(math.log2(max(shape[:2]) / stride / (_LAST_SIDE + 1)))
        count = max(3, halvings)
        if self.stem:
            yield _Stage(self.width // 2, stride, False, ())
            stride = 1
        for index in range(count):
            dealt = len(range(index - 1, self.blocks, count - 1)) if index else 0
            filters, blocks = self.width * min(2**index, 4), [1] * self.skips + [2] * dealt
            yield _Stage(filters, 1 if index else stride, index >= count - halvings, blocks)


def _images(sample: Sample) -> dict[str, Sequence[int]]:
    encoding = sample.encoder.require(ImageEncoding)
    return dict(zip(encoding.names, encoding.shapes, strict=True))
