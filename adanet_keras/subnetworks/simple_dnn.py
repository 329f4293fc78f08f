"""The simplest adaptive search space: as deep as the last member, or a layer deeper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from adanet_keras.errors import InputError
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import BuildContext, Recipe
from adanet_keras.subnetworks.dense import DenseNetwork
from adanet_keras.subnetworks.generator import Generator, SearchState
from adanet_keras.subnetworks.inputs import dense_input

_BATCH_SIZE = 100
_EPOCHS = 20
_FEWEST_STEPS = 400


@dataclass(frozen=True)
class SimpleDNN(Generator):
    """Proposes two unlinked ReLU networks an iteration.

    Attributes:
        layer_size: Units a layer.
        first_depth: The hidden layers of the shallower first candidate; 0 is a linear model.
        dropout: The rate after each hidden layer.
        recipe: How candidates train. By default it suits the size of the data.
    """

    layer_size: int = 100
    first_depth: int = 1
    dropout: float = 0.0
    recipe: Recipe | None = None

    def __post_init__(self) -> None:
        for name, least in (("layer_size", 1), ("first_depth", 0)):
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise InputError(f"`{name}` must be a whole number from {least}. Received: {value}")
        self._check_rate("dropout")

    def generate(self, state: SearchState) -> Sequence[DenseNetwork]:
        depths = {report.name: report.settings.get("layers") for report in state.reports}
        kept = [depth for m in state.members if (depth := depths[m.name]) is not None]
        depth = kept[-1] if kept else self.first_depth
        recipe = self.recipe or _suited(BuildContext(state.sample, state.sample.folds[0], seed=0))
        return [DenseNetwork(n, self.layer_size, recipe, self.dropout) for n in (depth, depth + 1)]

    def restore(self, report: CandidateReport) -> DenseNetwork:
        recipe = self.recipe or Recipe(**report.settings["training"])
        return replace(DenseNetwork(**report.settings), training=recipe, price=None)

    def _check_rate(self, name: str) -> None:
        if not 0 <= (rate := getattr(self, name)) < 1:
            raise InputError(f"`{name}` must be at least 0 and below 1. Received: {rate}")


def _suited(context: BuildContext) -> Recipe:
    """Few rows get more passes, and many inputs a row get a stronger decay."""
    rows, inputs = context.fold.size, dense_input(context).shape[1]
    epochs = max(_EPOCHS, _FEWEST_STEPS * _BATCH_SIZE // max(rows, _BATCH_SIZE))
    decay = 3 * math.sqrt(min(inputs / rows, 0.25))
    return Recipe(epochs, batch_size=_BATCH_SIZE, learning_rate=0.03, weight_decay=decay)
