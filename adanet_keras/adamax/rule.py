"""The update rule, and the records it works on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from keras import ops

Tensor = Any  # The tensor type of Keras' backend.
Variable = Any  # A `keras.Variable`, or a `tf.Variable` under TensorFlow.


class Step(NamedTuple):
    """The scalars of one step, shared by all variables of one dtype."""

    learning_rate: Tensor
    beta_1: Tensor
    beta_2: Tensor
    epsilon: Tensor
    beta_1_power: Tensor
    decay: Tensor | None  # The fraction of a weight that weight decay removes.


@dataclass(eq=False)
class State:
    """What the optimizer keeps for one variable. Slots bear the names Keras gives them."""

    variable: Variable
    dtype: str  # Of the slots and the arithmetic.
    decays: bool = True
    momentum: Variable = None
    norm: Variable = None
    average: Variable = None
    gradient_accumulator: Variable = None


class Gradient(NamedTuple):
    """A variable's gradient: all of it, or the `values` at some distinct `rows`."""

    variable: Variable
    state: State
    values: Tensor
    rows: Tensor | None = None


def advance(
    step: Step, weight: Tensor, momentum: Tensor, norm: Tensor, gradient: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns θ, m and u after one step (Kingma and Ba, 2014, section 7.1).

    m ← β₁·m + (1−β₁)·g      u ← max(β₂·u, |g|)      θ ← θ − α/(1−β₁ᵗ) · m/(u+ε)
    """
    if step.decay is not None:
        weight = weight - step.decay * weight
    momentum = momentum + (gradient - momentum) * (1 - step.beta_1)
    norm = ops.maximum(step.beta_2 * norm, ops.absolute(gradient))
    size = step.learning_rate / (1 - step.beta_1_power)
    return weight - size * (momentum / (norm + step.epsilon)), momentum, norm
