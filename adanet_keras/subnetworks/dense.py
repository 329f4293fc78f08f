"""A stack of equal ReLU layers, which may also read the layers of frozen members."""

from dataclasses import dataclass
from typing import Any

import keras

from adanet_keras.encoding.table import joined
from adanet_keras.subnetworks.builder import BuildContext, Builder, Recipe
from adanet_keras.subnetworks.complexity import Measure
from adanet_keras.subnetworks.inputs import dense_input


@dataclass(frozen=True)
class DenseNetwork(Builder):
    """The candidate of the `paper` and `simple_dnn` search spaces.

    Attributes:
        links: The members whose layer below each layer also reads: "none", "previous" or "all".
        price: Gives the L1 penalty on the output weights, from the model before training.
    """

    layers: int
    width: int
    training: Recipe
    dropout: float = 0.0
    links: str = "none"
    link_dropout: float = 0.0
    price: Measure | None = None

    @property
    def name(self) -> str:
        return f"dnn_{self.layers}x{self.width}" if self.layers else "linear"

    @property
    def recipe(self) -> Recipe:
        return self.training

    def build(self, context: BuildContext) -> keras.Model:
        x, hidden = dense_input(context), []
        for layer in range(self.layers):
            below = joined([x, *self._linked(context, layer - 1)]) if layer else x
            hidden.append(keras.layers.Dense(self.width, "relu")(below))
            x = _dropped(hidden[-1], self.dropout)
        # From zero output weights, training starts at the ensemble so far or at the prior.
        output = keras.layers.Dense(context.head.outputs, kernel_initializer="zeros")
        model = context.model(output(x), hidden)
        if not (self.training.residual and context.sample.bias is not None):
            output.bias.assign(context.prior)
        if self.price:
            output.kernel.regularizer = keras.regularizers.L1(self.price(self, model, context))
        return model

    def depth(self, model: keras.Model) -> float:
        return self.layers

    def cost(self) -> float:
        return 1 + self.layers

    def settings(self) -> dict[str, Any]:
        recipe = {name: value for name, value in vars(self.training).items() if not callable(value)}
        return super().settings() | {"training": recipe, "price": self.price is not None}

    def _linked(self, context: BuildContext, layer: int) -> list[Any]:
        members = {"none": [], "previous": context.members[-1:], "all": context.members}
        return [
            _dropped(context.hidden(name, layer), self.link_dropout)
            for name in members[self.links]
            if layer < len(context.sample.members[name].hidden)
        ]


def _dropped(units: Any, rate: float) -> Any:
    return keras.layers.Dropout(rate)(units) if rate else units
