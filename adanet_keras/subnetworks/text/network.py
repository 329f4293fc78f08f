"""The text networks: linear in the TF-IDF weights, an embedding bag, or a convolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from adanet_keras.encoding import TextEncoding
from adanet_keras.encoding.table import joined
from adanet_keras.subnetworks.builder import BuildContext
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.stock import StockNetwork
from adanet_keras.subnetworks.text.bag import Bag

_WORD_UNITS = 48
_WINDOW = 3
_MOST_BAG_VALUES = 4_000_000


@dataclass(frozen=True)
class TextNetwork(StockNetwork):
    """One point of the text search space. In a bag, `dropout` leaves out terms too.

    Attributes:
        design: `linear`, `bag` or `convolution`.
        width: The units of a bag, or the filters of a convolution.
        pieces: The most character n-grams that a bag reads, beside the words and pairs.
    """

    space: str = "text"
    design: str = "linear"
    width: int = 64
    pieces: int = 40_000

    @property
    def name(self) -> str:
        kind = "" if self.design == "convolution" else "ngram_" if self.pieces else "word_"
        return kind + self.design + ("" if self.design == "linear" else f"_{self.width}")

    def build(self, context: BuildContext) -> keras.Model:
        if self.design == "linear":
            # An all-zero input leaves a dense layer nothing but its bias.
            sums = self.bags(context, context.head.outputs, 0.0)
            bias = keras.layers.Dense(context.head.outputs, None, True, "zeros")
            logits = sums + bias(ops.zeros_like(sums[:, :1]))
            bias.bias.assign(context.prior.astype(np.float32))
            return context.model(logits)
        if self.design == "bag":
            hidden = ops.relu(self.bags(context, self.width, 0.1))
        else:
            hidden = self._convolutions(context)
        return context.model(self.logits(hidden, context), [hidden])

    def bags(self, context: BuildContext, units: int, spread: float) -> Any:
        """Returns the sum of every text column's bag."""
        sums = []
        for names, vocabulary in context.encoder.require(TextEncoding).by_features.items():
            terms = len(vocabulary.idf) - max(0, len(vocabulary.pieces) - self.pieces)
            terms = min(terms, _MOST_BAG_VALUES // units)
            bag = Bag(terms, units, self.dropout, spread, int(context.random.integers(2**30)))
            sums.append(bag(context.input(names.ids), context.input(names.weights)))
        return sum(sums[1:], sums[0])

    def merge(self, models: Sequence[keras.Model], context: BuildContext) -> keras.Model:
        if self.design != "linear":
            return super().merge(models, context)
        # The mean of linear models is one linear model.
        mean = self.build(context)
        folds = zip(*(model.get_weights() for model in models), strict=True)
        mean.set_weights([np.mean(weights, axis=0) for weights in folds])
        return super().merge([mean], context)

    def depth(self, model: keras.Model) -> float:
        return 0 if self.design == "linear" else 1

    def count_operations(self, sample: Sample) -> float:
        outputs, work = sample.head.outputs, 0.0
        units = outputs if self.design == "linear" else self.width
        for names, vocabulary in sample.encoder.require(TextEncoding).by_features.items():
            if self.design == "convolution":
                work += vocabulary.length * (3 * _WINDOW * _WORD_UNITS * units + 500 * units)
                continue
            ids = sample.feature(names.ids)
            ids = ids[:: 1 + len(ids) // 500]
            last = len(vocabulary.idf) - max(0, len(vocabulary.pieces) - self.pieces)
            read = np.sum((ids > 0) & (ids < last)) / len(ids) * (1 - self.dropout)
            work += 300 * vocabulary.width + read * (5000 + 200 * units)
        return self.batch_size * (work + 3 * units * outputs) + 2e7

    def _convolutions(self, context: BuildContext) -> Any:
        """Returns how strongly each filter responds anywhere in each column."""
        responses = []
        for names, vocabulary in context.encoder.require(TextEncoding).by_features.items():
            x = keras.layers.Embedding(len(vocabulary.words) + 1, _WORD_UNITS)(
                context.input(names.words)
            )
            x = keras.layers.SpatialDropout1D(self.dropout / 2)(x)
            x = keras.layers.Conv1D(self.width, _WINDOW, padding="same")(x)
            responses.append(ops.relu(ops.max(x, axis=1)))
        return joined(responses)
