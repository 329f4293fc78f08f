"""The joint network, in which columns of every kind meet in the same dense layers."""

import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from adanet_keras.encoding import ImageEncoding, TableEncoding, TensorEncoding, TextEncoding
from adanet_keras.encoding.table import joined
from adanet_keras.subnetworks.builder import BuildContext
from adanet_keras.subnetworks.image.network import ImageNetwork
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.stock import StockNetwork
from adanet_keras.subnetworks.table.expansions import Expansions
from adanet_keras.subnetworks.text.network import TextNetwork

_BINS = 128
_EMBEDDING_UNITS = 4
_TEXT_UNITS = 16
_FILTERS, _WINDOW, _LAST_LENGTH = 32, 5, 8
_VALUES_TO_SCALE = 2_000_000


@dataclass(frozen=True)
class JointNetwork(StockNetwork):
    """Learns what a sum of one member a kind cannot: how columns of different kinds interact.

    Attributes:
        layers, width: The hidden layers and their units.
        convolve: Whether a tensor of two or more axes is read as a sequence along the first.
        pretrained: The feature that stands for the images, if a backbone has computed one.
    """

    space: str = "joint"
    layers: int = 2
    width: int = 128
    convolve: bool = False
    pretrained: str = ""

    @property
    def name(self) -> str:
        return f"{'sequence' if self.convolve else 'joint'}_{self.layers}x{self.width}"

    def build(self, context: BuildContext) -> keras.Model:
        encoder, blocks = context.encoder, []
        if encoder.find(TableEncoding):
            blocks += _table(context)
        if encoder.find(TextEncoding):
            blocks.append(self._text.bags(context, _TEXT_UNITS, 0.02))
        if encoder.find(ImageEncoding) and not self.pretrained:
            blocks.append(ImageNetwork().trunk(context))
        blocks += [self._tensor(context, name) for name in self._tensors(context.sample)]
        x, hidden = joined(blocks), []
        for layer in range(self.layers):
            x = keras.layers.Dense(self.width, "relu")(self.drop(x, context) if layer else x)
            hidden.append(x)
        return context.model(self.logits(x, context), hidden)

    def depth(self, model: keras.Model) -> float:
        return self.layers

    def count_operations(self, sample: Sample) -> float:
        encoder, inputs, work = sample.encoder, 0.0, 1e7
        if encoder.find(TableEncoding):
            inputs += _BINS + 8 * sample.feature("levels").shape[1]
        if encoder.find(TextEncoding):
            work += self._text.count_operations(sample)
        if encoder.find(ImageEncoding) and not self.pretrained:
            inputs += 1024
            work += ImageNetwork(batch_size=self.batch_size).count_operations(sample)
        for name in self._tensors(sample):
            shape = sample.feature(name).shape[1:]
            if self.convolve and len(shape) > 1:
                channels = math.prod(shape[1:]) + 2 * _FILTERS
                work += self.batch_size * shape[0] * _FILTERS * (3 * _WINDOW * channels + 500)
            else:
                inputs += math.prod(shape)
        sizes = np.array([inputs, *[self.width] * self.layers, sample.head.outputs])
        parameters = sizes[:-1] @ sizes[1:]
        return float(
            work + self.batch_size * (3 * parameters + 150 * sizes.sum()) + 60 * parameters
        )

    @property
    def _text(self) -> TextNetwork:
        return TextNetwork(
            design="bag", width=_TEXT_UNITS, pieces=4000, dropout=0.5, batch_size=self.batch_size
        )

    def _tensors(self, sample: Sample) -> list[str]:
        encoding = sample.encoder.find(TensorEncoding)
        return (encoding.names if encoding else []) + [self.pretrained] * bool(self.pretrained)

    def _tensor(self, context: BuildContext, name: str) -> Any:
        """Standardises each channel. Every fold shares the scales, which see no label."""
        values = context.sample.feature(name)
        values = values[:: 1 + values.size // max(_VALUES_TO_SCALE, 500 * values[0].size)]
        axes = tuple(range(values.ndim - 1))
        mean, spread = values.mean(axes, np.float64), values.std(axes, np.float64)
        if name == self.pretrained:
            # A backbone's features share one unit, in which a nearly dead one should stay small.
            spread = np.full_like(spread, np.sqrt(np.mean(spread**2)))
        scale = 1 / np.where(spread > 1e-6 * np.abs(mean), spread, np.inf)
        x = (context.input(name) - mean.astype(np.float32)) * scale.astype(np.float32)
        if not (self.convolve and len(x.shape) > 2):
            return ops.reshape(x, (-1, math.prod(x.shape[1:])))
        x = ops.reshape(x, (-1, x.shape[1], math.prod(x.shape[2:])))
        x = keras.layers.Conv1D(_FILTERS, _WINDOW, padding="same", activation="relu")(x)
        while x.shape[1] > _LAST_LENGTH:
            x = keras.layers.Conv1D(_FILTERS, _WINDOW, 2, "same", activation="relu")(x)
        return joined([ops.mean(x, axis=1), ops.max(x, axis=1)])


def _table(context: BuildContext) -> list[Any]:
    table, levels = Expansions.of(context.sample), context.input("levels")
    blocks = [context.input("numbers")] if table.numbers else []
    if len(steps := table.steps(_BINS)):
        blocks.append(steps.steps(levels) * steps.gain.astype(np.float32))
    if len(hats := table.hats(0)):
        blocks.append(hats.hats(levels))
    if columns := table.embedded(repeats=False):
        codes, rows = table.codes(levels, columns)
        vectors = keras.layers.Embedding(rows, _EMBEDDING_UNITS)(codes)
        blocks.append(ops.reshape(vectors, (-1, len(columns) * _EMBEDDING_UNITS)))
    return blocks
