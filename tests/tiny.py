"""A search space that trains in a moment, for tests of everything around the training."""

from dataclasses import dataclass

import keras

import adanet_keras as adanet


@dataclass(frozen=True)
class Tiny(adanet.Builder):
    name: str = "tiny"
    width: int = 8
    recipe: adanet.Recipe = adanet.Recipe(steps=40, batch_size=32, learning_rate=0.05)  # noqa: RUF009

    def build(self, context):
        hidden = keras.layers.Dense(self.width, "relu")(context.input("numbers"))
        dropped = keras.layers.Dropout(0.1)(hidden)
        return context.model(keras.layers.Dense(context.head.outputs)(dropped), [hidden])


@dataclass(frozen=True)
class Rounds(adanet.Generator):
    """Proposes each round's builders in turn, and then the last round's for ever."""

    rounds: tuple = ((Tiny(),),)

    def generate(self, state):
        return self.rounds[min(len(state.history), len(self.rounds) - 1)]
