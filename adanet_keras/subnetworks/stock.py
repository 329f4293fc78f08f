"""Networks that train with fast layers of our own, and join the ensemble as stock Keras layers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np

from adanet_keras.subnetworks.builder import BuildContext, Builder, Recipe
from adanet_keras.subnetworks.dropout import ReadyDropout
from adanet_keras.subnetworks.sample import Sample

_FEWEST_STEPS = 30


class TrainingLayer(keras.layers.Layer, ABC):
    """A layer that exists only while its network trains."""

    @abstractmethod
    def stock(self, *inputs: Any) -> Any:
        """Computes what this layer does at inference, with stock layers and `keras.ops`."""


@dataclass(frozen=True)
class StockNetwork(Builder):
    """A builder whose members hold no `TrainingLayer` and no dropout.

    Attributes:
        space: The search space that it belongs to.
        operations: The estimated work of a step.
    """

    space: str = ""
    epochs: float = 20
    batch_size: int = 128
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    dropout: float = 0.0
    operations: float = 1.0

    @abstractmethod
    def count_operations(self, sample: Sample) -> float:
        """Estimates a step's work in multiply-adds, counting slower ops by their time."""

    @property
    def recipe(self) -> Recipe:
        return Recipe(
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            lazy=True,
            checkpoints=int(np.clip(self.epochs / 2, 2, 8)),
            screen=True,
        )

    def cost(self) -> float:
        return self.epochs * self.operations / self.batch_size

    def affordable_epochs(self, sample: Sample, work: float) -> float:
        """Returns the passes over each fold's rows that this many operations in all would buy."""
        steps = sum(max(1, fold.size / self.batch_size) for fold in sample.folds)
        return work / self.count_operations(sample) / steps

    def suited(self, sample: Sample) -> Self:
        """Adapts a design for 10,000 rows: fewer rows need smaller batches and more passes."""
        ratio = sample.folds[0].size / 10_000
        batch_size = int(np.clip(self.batch_size * 2.0 ** round(np.log2(ratio) / 2), 32, 512))
        return replace(self, batch_size=batch_size, epochs=round(self.epochs * ratio**-0.3, 2))

    def sized(self, sample: Sample, work: float) -> Self:
        """Cuts the epochs to what this many operations allow."""
        operations = self.count_operations(sample)
        work = max(work, _FEWEST_STEPS * operations * len(sample.folds))
        epochs = min(self.epochs, self.affordable_epochs(sample, work))
        return replace(self, epochs=round(epochs, 4), operations=float(operations))

    def merge(self, models: Sequence[keras.Model], context: BuildContext) -> keras.Model:
        return super().merge([_stock_model(model) for model in models], context)

    def drop(self, x: Any, context: BuildContext) -> Any:
        start = int(context.random.integers(2**30))
        return ReadyDropout(self.dropout, start)(x) if self.dropout else x

    def logits(self, hidden: Any, context: BuildContext) -> Any:
        """Adds dropout and the output layer, which starts at the best constant."""
        prior = context.prior.astype("float32")
        layer = keras.layers.Dense(len(prior), None, True, "zeros")
        logits = layer(self.drop(hidden, context))
        layer.bias.assign(prior)
        return logits


def applied(layer: keras.Layer, inputs: Any, *weights: Any) -> Any:
    """Gives a new layer these weights and calls it."""
    layer.build(inputs.shape)
    layer.set_weights(weights)
    return layer(inputs)


def _stock_model(model: keras.Model) -> keras.Model:
    def call(layer: Any, *inputs: Any, **options: Any) -> Any:
        if isinstance(layer, TrainingLayer):
            return layer.stock(*inputs)
        if isinstance(layer, ReadyDropout | keras.layers.SpatialDropout1D):
            return inputs[0]
        # Keras numbers names in each thread, so a worker's layer may have a stock layer's name.
        layer.name = f"trained_{layer.name}"
        return layer(*inputs, **options)

    inputs = [
        keras.Input(each.shape[1:], dtype=each.dtype, name=each.name) for each in model.inputs
    ]
    inputs = keras.tree.pack_sequence_as(model.input, inputs)
    return keras.models.clone_model(model, inputs, lambda layer: layer, call)
