"""The parts of a search, put together from the user's choices and the generator's habits."""

import dataclasses
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from adanet_keras.config import Config
from adanet_keras.encoding import Encoder
from adanet_keras.ensemble.targets import Scorer, fit_head
from adanet_keras.errors import InputError
from adanet_keras.heads import Head
from adanet_keras.mixture import All, ComplexityRegularized, Ensembler, Grow, Mean, Solo, Strategy
from adanet_keras.search.run import Run
from adanet_keras.subnetworks import Generator, Habits
from adanet_keras.subnetworks.complexity import MEASURES, Measure, Rademacher
from adanet_keras.subnetworks.overrides import Overridden
from adanet_keras.subnetworks.paper import Paper
from adanet_keras.subnetworks.registry import GENERATORS
from adanet_keras.subnetworks.replay import Replay
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.trees.generator import WithTrees

_STRATEGIES: dict[str, Strategy] = {each.name: each for each in (Grow(), Solo(), All())}
# λ and β are this over the rows: the weight that a prior has beside a mean loss.
_PRICE = 0.5
# Members have fitted the noise of the training rows, so there λ·r is about this over √rows.
_TRAINING_PRICE = 0.3
# A Rademacher bound has 1 / √rows in it already, and is about 100 / √rows for a fitted layer.
_TRAINING_LAMBDA_FOR_BOUNDS = 0.003
# With fewer rows a class, one split holds so few errors that a bias for each class overfits them.
_ROWS_FOR_A_BIAS = 1000
_PRICES = ("adanet_lambda", "adanet_beta")
_REPLAYED = ("generator", "backbone", "trees", "iteration_steps", "distillation")
_REPLAYED_FOR_F = ("complexity", "solve_on")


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
    def make(
        cls,
        config: Config,
        parts: Parts,
        encoder: Encoder,
        rows: int,
        streamed: bool = False,
        workers: int = 1,
    ) -> Self:
        head = fit_head(parts.head, encoder.schema.targets)
        source = None
        if config.replay is not None:
            source = Run.read_trained(Path(config.replay).expanduser())
            config = _replaying(config, parts, source)
        else:
            config.check_generator("an object" if parts.generator else config.generator)
        space = parts.generator or GENERATORS[config.generator](config, encoder)
        habits = _habits(space, config, encoder, rows, workers)
        complexity = parts.complexity or MEASURES[habits.complexity]
        classes = max(len(target.classes) for target in encoder.schema.targets)
        ensemblers = parts.ensemblers or [
            _ensembler(kind, config, habits, complexity, rows, classes) for kind in habits.ensembler
        ]
        last_layers = [ensembler.reads == "last_layer" for ensembler in ensemblers]
        if isinstance(complexity, Rademacher):
            complexity = replace(complexity, last_layer=all(last_layers))
        _check(config, parts, ensemblers, complexity)
        if habits.solve_on == "training" or any(last_layers) or config.distillation or streamed:
            if (config.folds or 1) > 1:
                raise InputError(
                    "Streamed data, distillation, matrix weights and solving on the training rows "
                    f"need `folds=1`. Received: {config.folds} folds"
                )
            habits = replace(habits, folds=1)

        if isinstance(space, Paper):
            space = _priced(space, ensemblers, complexity)
        generator = WithTrees(space) if config.trees else space
        strategies = parts.strategies or [_STRATEGIES[name] for name in habits.strategy]
        if source:
            generator = Replay(generator, source.iterations, bool(config.distillation))
            strategies = [All()]
            habits = replace(habits, patience=len(source.iterations), effort=math.inf)
        if config.iteration_steps or config.distillation:
            generator = Overridden(generator, config.iteration_steps, config.distillation)
        scorer = Scorer(head, encoder.schema.targets, parts.metrics)
        return cls(config, habits, head, generator, ensemblers, strategies, complexity, scorer)

    def suited_to(self, sample: Sample) -> Self:
        """Fits no bias if the held-out rows lack a class, since F would rule that class out."""
        held_out = zip(self.scorer.targets, sample.labels[sample.held_out].T, strict=True)
        if all(len(np.unique(labels)) >= len(target.classes) for target, labels in held_out):
            return self
        ensemblers = [
            replace(each, bias=False) if isinstance(each, ComplexityRegularized) else each
            for each in self.ensemblers
        ]
        return replace(self, ensemblers=ensemblers)


def _habits(space: Generator, config: Config, encoder: Encoder, rows: int, workers: int) -> Habits:
    """Returns the search space's habits, with the user's options over them."""
    habits = (WithTrees(space) if config.trees else space).habits(encoder, rows, config.time_limit)
    if workers * (config.time_limit or math.inf) < habits.fold_seconds:
        habits = replace(habits, folds=1)
    if config.force_grow:
        habits = replace(habits, strategy=("grow",))
    chosen = {f.name: getattr(config, f.name, None) for f in dataclasses.fields(habits)}
    return replace(habits, **{name: value for name, value in chosen.items() if value})


def _replaying(config: Config, parts: Parts, source: Run) -> Config:
    """Returns the options of a replay: the source run's, wherever the user gives none."""
    config.check_generator("a replay")
    found = source.settings
    if (found["generator object"] != "None") != bool(parts.generator):
        raise InputError(
            "A replay needs the generator that found the run, which had the object "
            f"{found['generator object']:.200}. Received: {parts.generator!r:.200}"
        )
    if config.strategy or parts.strategies or config.max_iterations:
        raise InputError("A replay trains every member. Received: a strategy or max_iterations")
    if config.generator not in (Config.generator, found["generator"]):
        raise InputError(
            f"A replay needs the run's generator, {found['generator']}. "
            f"Received: {config.generator}"
        )
    names = [*_REPLAYED, *_REPLAYED_FOR_F, *(() if parts.ensemblers else ("ensembler", *_PRICES))]
    return config.inheriting({name: found[name] for name in names}).updated({"force_grow": True})


def _check(config: Config, parts: Parts, ensemblers: Sequence[Ensembler], measure: Measure) -> None:
    """Refuses options that these parts would ignore, or fail on only after training."""
    if parts.generator and config.generator != Config.generator:
        raise InputError(f"Give a generator or its name, not both. Received: {config.generator}")
    unpriced = parts.ensemblers or all(isinstance(each, Mean) for each in ensemblers)
    for name in _PRICES:
        if unpriced and getattr(config, name) is not None:
            raise InputError(
                f"{name} needs the ensembler scalar, vector or matrix, by name. "
                f"Received: {_describe(ensemblers)}"
            )
    is_auto = config.generator == "auto" and not parts.generator
    if isinstance(measure, Rademacher) and (is_auto or config.trees):
        raise InputError(
            "`rademacher` bounds stacks of Dense layers, such as those of the generators paper and "
            f"simple_dnn. Received: {'trees' if config.trees else 'the generator auto'}"
        )


def _ensembler(
    kind: Any, config: Config, habits: Habits, measure: Measure, rows: int, classes: int
) -> Ensembler:
    if kind == "mean":
        return Mean()
    usual = _PRICE / rows
    if habits.solve_on == "training":
        is_bound = isinstance(measure, Rademacher)
        usual = _TRAINING_LAMBDA_FOR_BOUNDS if is_bound else _TRAINING_PRICE / rows**0.5
    on_one_split = habits.folds == 1 and habits.solve_on == "held_out" and kind != "matrix"
    return ComplexityRegularized(
        kind,
        adanet_lambda=usual if config.adanet_lambda is None else config.adanet_lambda,
        adanet_beta=_PRICE / rows if config.adanet_beta is None else config.adanet_beta,
        bias=not (on_one_split and classes > 2 and rows < _ROWS_FOR_A_BIAS * classes),
        nonnegative=habits.nonnegative and kind != "matrix",
    )


def _priced(paper: Paper, ensemblers: Sequence[Ensembler], measure: Measure) -> Paper:
    """Tells the paper's variant R what F will charge for a candidate's weights."""
    priced = next((each for each in ensemblers if isinstance(each, ComplexityRegularized)), None)
    if priced is None:
        if "R" in paper.variant:
            raise InputError(f"Variant R needs a penalty in F. Received: {_describe(ensemblers)}")
        return paper
    return replace(
        paper, price=lambda *built: priced.adanet_lambda * measure(*built) + priced.adanet_beta
    )


def _describe(part: Any) -> str:
    """Returns a repr without memory addresses, which differ from one process to the next."""
    if isinstance(part, list | tuple):
        return ", ".join(map(_describe, part))
    if isinstance(part, keras.metrics.Metric):
        return type(part).__name__
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(part))
