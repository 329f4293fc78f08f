"""The complexity r(h) that F charges a member for."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np

from adanet_keras.errors import InputError
from adanet_keras.subnetworks.builder import BuildContext, Builder
from adanet_keras.subnetworks.sample import Sample, run

# A measure takes the builder, its trained model of the first fold, and that fold's context.
Measure = Callable[[Builder, keras.Model, BuildContext], float]

_ROWS_FOR_DEVIATION = 10_000


def root_depth(builder: Builder, model: keras.Model, context: BuildContext) -> float:
    """√depth, which grows as the Rademacher bounds of norm-limited networks do."""
    return math.sqrt(builder.depth(model))


def standard_deviation(builder: Builder, model: keras.Model, context: BuildContext) -> float:
    """The standard deviation of the last hidden layer on training rows, averaged over its units.

    A model that shows no hidden layer is measured at its logits.
    """
    rows = context.fold.train[:: 1 + len(context.fold.train) // _ROWS_FOR_DEVIATION]
    last = run(model, [context.sample.feature(each.name)[rows] for each in model.inputs])[-1]
    return float(last.std(axis=0).mean())


@dataclass(frozen=True)
class Rademacher:
    """The bound of Cortes et al. (2017) for a unit k layers above n₀ inputs, on m rows:

        r∞ · Λₖ · Nₖ^(1/q) · √(log(2n₀) / 2m)      Λₖ = Πₛ 2·Λₛ,ₛ₋₁      Nₖ = Πₛ nₛ₋₁

    r∞ is the largest input, Λₛ,ₛ₋₁ the largest p-norm of the weights into a unit of layer s, nₛ₋₁
    their number, and 1/p + 1/q = 1. A bias counts as the weight of an input that is always 1.

    Attributes:
        last_layer: Whether the mixture weighs the last hidden layer's units, not the logits.
            The search fills it in from its ensemblers.
    """

    p: float = 1.0
    last_layer: bool = False

    def __post_init__(self) -> None:
        if not self.p >= 1:
            raise InputError(f"`p` must be at least 1. Received: {self.p}")

    def __call__(self, builder: Builder, model: keras.Model, context: BuildContext) -> float:
        rows = len(context.fold.train)
        if not builder.recipe.steps_for(rows):
            return 0.0  # One fixed function fits no noise.
        top = len(_stack(model)) - (self.last_layer and len(model.outputs) > 1)
        layers = _with_links(model, context.sample)[:top]
        norms = [max(np.linalg.norm(w, self.p, axis=0).max() for w in each) for each in layers]
        sizes = [max(map(len, each)) for each in layers]
        # One-hot codes and pixels reach 1, as does the input of a bias.
        read = [each.name for each in model.inputs if each.name.startswith(("numbers", "tensor"))]
        largest = max([1.0, *(np.abs(context.values(name)).max() for name in read)])
        growth = math.prod(2 * float(norm) for norm in norms) * math.prod(sizes) ** (1 - 1 / self.p)
        return float(largest * growth * math.sqrt(math.log(2 * sizes[0]) / (2 * rows)))


def _stack(model: keras.Model) -> list[np.ndarray]:
    """Returns each dense layer's kernel, with its bias as one more row."""
    layers: list[np.ndarray] = []
    for weight in model.trainable_weights:
        if weight.name == "kernel" and weight.ndim == 2:
            layers.append(weight.numpy())
        elif weight.name == "bias" and layers:
            layers[-1] = np.vstack([layers[-1], weight.numpy()])
        else:
            raise InputError(f"`rademacher` bounds stacks of Dense layers. Received: {weight.path}")
    if not layers or any(len(b) < a.shape[1] for a, b in itertools.pairwise(layers)):
        shapes = [layer.shape for layer in layers]
        raise InputError(f"`rademacher` bounds stacks of Dense layers. Received: kernels {shapes}")
    return layers


def _with_links(model: keras.Model, sample: Sample) -> list[list[np.ndarray]]:
    """Returns each layer's weights, with those at that height in the members that it rests on."""
    layers = [[weights] for weights in _stack(model)]
    read = {tensor.name for tensor in model.inputs}
    for member in reversed(list(sample.members.values())):
        if heights := [i + 1 for i, name in enumerate(member.hidden) if name in read]:
            read |= set(member.reads)
            for layer, weights in zip(layers, _stack(member.model)[: heights[-1]], strict=False):
                layer.append(weights)
    return layers


MEASURES: dict[str, Measure] = {
    "depth": root_depth,
    "rademacher": Rademacher(),
    "sd": standard_deviation,
}
