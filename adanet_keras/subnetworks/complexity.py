"""The complexity r(h) that F charges a member for."""

import math
from collections.abc import Callable

import keras

from adanet_keras.subnetworks.builder import BuildContext, Builder

# A measure takes the builder, its trained model of the first fold, and that fold's context.
Measure = Callable[[Builder, keras.Model, BuildContext], float]


def root_depth(builder: Builder, model: keras.Model, context: BuildContext) -> float:
    """√depth, which grows as the Rademacher bounds of norm-limited networks do."""
    return math.sqrt(builder.depth(model))


MEASURES: dict[str, Measure] = {"depth": root_depth}
