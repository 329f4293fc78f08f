"""The parts of a search, put together from the user's choices and the generator's habits."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import keras

from adanet_keras.config import Config
from adanet_keras.encoding import Encoder
from adanet_keras.ensemble.targets import Scorer, fit_head
from adanet_keras.heads import Head
from adanet_keras.mixture import All, ComplexityRegularized, Ensembler, Grow, Mean, Solo, Strategy
from adanet_keras.subnetworks import Generator, Habits
from adanet_keras.subnetworks.complexity import MEASURES, Measure
from adanet_keras.subnetworks.registry import GENERATORS
from adanet_keras.subnetworks.trees.generator import WithTrees

_STRATEGIES: dict[str, Strategy] = {each.name: each for each in (Grow(), Solo(), All())}
# λ and β are this over the rows: the weight that a prior has beside a mean loss.
_PRICE = 0.5


@dataclass(frozen=True)
class Parts:
    """The objects that a user gives in place of those that the options name."""

    head: Head | None = None
    generator: Generator | None = None
    ensemblers: Sequence[Ensembler] = ()
    strategies: Sequence[Strategy] = ()
    complexity: Measure | None = None
    metrics: Sequence[keras.metrics.Metric] = ()

    def identity(self) -> dict[str, str]:
        """Describes the objects, to tell whether a resumed run has the same ones."""
        fields = dataclasses.fields(self)
        return {f"{each.name} object": _describe(getattr(self, each.name)) for each in fields}


@dataclass(frozen=True)
class Plan:
    """Everything that the loop needs to know about how to search."""

    config: Config
    habits: Habits
    head: Head
    generator: Generator
    ensemblers: Sequence[Ensembler]
    strategies: Sequence[Strategy]
    complexity: Measure
    scorer: Scorer

    @classmethod
    def make(cls, config: Config, parts: Parts, encoder: Encoder, rows: int) -> Self:
        head = fit_head(parts.head, encoder.schema.targets)
        generator = parts.generator or GENERATORS[config.generator](config, encoder)
        if config.trees:
            generator = WithTrees(generator)
        habits = generator.habits(encoder, rows, config.time_limit)
        if config.force_grow:
            habits = replace(habits, strategy=("grow",))
        chosen = {f.name: getattr(config, f.name, None) for f in dataclasses.fields(habits)}
        habits = replace(habits, **{name: value for name, value in chosen.items() if value})
        ensemblers = parts.ensemblers or [
            _ensembler(kind, config, habits, rows) for kind in habits.ensembler
        ]
        needs_one_split = habits.solve_on == "training" or any(
            ensembler.reads == "last_layer" for ensembler in ensemblers
        )
        if needs_one_split and not config.folds:
            habits = replace(habits, folds=1)
        return cls(
            config,
            habits,
            head,
            generator,
            ensemblers,
            parts.strategies or [_STRATEGIES[name] for name in habits.strategy],
            parts.complexity or MEASURES[habits.complexity],
            Scorer(head, encoder.schema.targets, parts.metrics),
        )


def _ensembler(kind: Any, config: Config, habits: Habits, rows: int) -> Ensembler:
    if kind == "mean":
        return Mean()
    return ComplexityRegularized(
        kind,
        adanet_lambda=_PRICE / rows if config.adanet_lambda is None else config.adanet_lambda,
        adanet_beta=_PRICE / rows if config.adanet_beta is None else config.adanet_beta,
        bias=True,
        nonnegative=habits.nonnegative and kind != "matrix",
    )


def _describe(part: Any) -> str:
    """Returns a repr without memory addresses, which differ from one process to the next."""
    if isinstance(part, list | tuple):
        return ", ".join(map(_describe, part))
    if isinstance(part, keras.metrics.Metric):
        return type(part).__name__
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(part))
