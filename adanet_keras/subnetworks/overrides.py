"""The options that change how any generator's candidates train."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, SearchState


@dataclass(frozen=True)
class Overridden(Generator):
    """Another generator's candidates, with these values in their recipes."""

    inner: Generator
    steps: int | None
    distillation: float | None

    def generate(self, state: SearchState) -> Sequence[Builder]:
        return [self._overridden(builder) for builder in self.inner.generate(state)]

    def _overridden(self, builder: Builder) -> Builder:
        recipe = builder.recipe
        if not recipe.steps_for(1):
            return builder
        recipe = replace(
            recipe,
            steps=self.steps or recipe.steps,
            distillation=self.distillation or recipe.distillation,
        )
        # A subclass, unlike a wrapper, keeps the type and attributes that users' code looks for.
        kind, changed = type(builder), copy.copy(builder)
        members = {"recipe": property(lambda _: recipe), "__slots__": ()}
        object.__setattr__(changed, "__class__", type(kind.__name__, (kind,), members))
        return changed
