"""Distillation as a search of one iteration, in which small networks learn from the ensemble."""

import dataclasses
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import keras

from adanet_keras.data.schema import Schema, listing
from adanet_keras.encoding import Encoder, TableEncoding
from adanet_keras.errors import InputError
from adanet_keras.reporting.text import weight_size
from adanet_keras.search.run import Run
from adanet_keras.subnetworks import BuildContext, Builder, Generator, Habits, Recipe, SearchState
from adanet_keras.subnetworks.table.network import TableNetwork

_DESIGNS = 3
# The share of the loss that follows the ensemble. The labels keep the rest.
_TEACHER_SHARE = 0.9
# The builders' fields that shrink together until a network fits, by this factor at a time.
_SIZES = ("width", "bins", "hats", "waves")
_SHRINKING = 0.8
# The ensemble's predictions have less noise than labels, so they repay longer training and need
# less regularisation.
_LONGER, _LESS_DECAY = 3, 0.3

E = TypeVar("E")


@dataclass(frozen=True)
class Distillation(Generic[E]):
    """A distilled network, and what it costs in accuracy.

    Attributes:
        student: The Estimator of the new run.
        scored_on: "test", or "validation" for each run's own validation rows. Those differ between
            the two and steered their training, so they give only a rough cost.
    """

    student: E
    scored_on: str
    ensemble_scores: dict[str, float]
    student_scores: dict[str, float]
    ensemble_parameters: int
    student_parameters: int

    def summary(self) -> dict[str, Any]:
        """Returns both models' sizes and scores, and the change in each score, as JSON values."""
        before, after = self.ensemble_scores, self.student_scores
        return {
            "scored_on": self.scored_on,
            "ensemble": {"parameters": self.ensemble_parameters, **before},
            "student": {"parameters": self.student_parameters, **after},
            "change": {name: after[name] - before[name] for name in after if name in before},
        }


@dataclass(frozen=True)
class Student(Builder):
    """Another builder's network, trained on the ensemble's predictions with the head's loss."""

    design: Builder

    @property
    def name(self) -> str:
        return f"student_{self.design.name}"

    @property
    def recipe(self) -> Recipe:
        usual = self.design.recipe
        return replace(
            usual,
            epochs=_LONGER * usual.epochs,
            seconds=None,
            steps=usual.steps and _LONGER * usual.steps,
            weight_decay=_LESS_DECAY * usual.weight_decay,
            distillation=_TEACHER_SHARE,
            bagging=None,
            residual=False,
            screen=False,
        )

    def build(self, context: BuildContext) -> keras.Model:
        return self.design.build(context)

    def merge(self, models: Sequence[keras.Model], context: BuildContext) -> keras.Model:
        return self.design.merge(models, context)

    def depth(self, model: keras.Model) -> float:
        return self.design.depth(model)

    def settings(self) -> dict[str, Any]:
        return self.design.settings()


@dataclass(frozen=True)
class Students(Generator):
    """Proposes the first few designs that can be shrunk to fit. The lowest F wins, alone."""

    designs: tuple[Builder, ...]
    max_parameters: int

    @classmethod
    def of(cls, run: Run, generator: Generator, schema: Schema, max_parameters: int) -> Self:
        """Takes the designs of a run's members, heaviest first, to train on data of `schema`."""
        if not isinstance(max_parameters, numbers.Integral) or max_parameters < 1:
            raise InputError(f"max_parameters must be at least 1. Received: {max_parameters!r}")
        _check_same_data(Schema.from_json(run.schema), schema)
        reports = {each.name: each for i in run.iterations for each in i.candidates}
        designs = []
        for member in sorted(run.members, key=lambda each: -abs(weight_size(each))):
            try:
                designs.append(generator.restore(reports[member.name]))
            except (InputError, TypeError):  # It came from a generator that is not at hand.
                continue
        trained = (each for each in designs if each.recipe.steps_for(1))  # Trees take no steps.
        return cls(tuple(trained), max_parameters)

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        return Habits(folds=1, strategy=("solo",))

    def generate(self, state: SearchState) -> Sequence[Builder]:
        is_table = state.sample.encoder.find(TableEncoding) is not None
        plain = [TableNetwork(), TableNetwork(layers=1)] if is_table else []
        students, sizes = [], []
        for design in (*self.designs, *plain):
            for builder in _shrinking(design):
                if (size := _size(builder, state)) is None:
                    break
                sizes.append(size)
                if size <= self.max_parameters:
                    students.append(Student(builder))
                    break
            if len(students) == _DESIGNS:
                break
        if not sizes:
            raise InputError(
                "Distillation needs a table, or a member that stands alone and that its generator "
                "can `restore`. Received: neither"
            )
        if not students:
            raise InputError(
                f"max_parameters must be at least {min(sizes):,} for this run. "
                f"Received: {self.max_parameters}"
            )
        return students


def _shrinking(design: Any) -> Iterator[Builder]:
    """Yields a design, and then ever narrower ones, with no dropout, if it has a `width`."""
    fields = (
        {f.name for f in dataclasses.fields(design)} if dataclasses.is_dataclass(design) else ()
    )
    if "width" not in fields:
        yield design
        return
    sizes = {name: getattr(design, name) for name in _SIZES if name in fields}
    plainer = {"dropout": 0.0} if "dropout" in fields else {}
    while sizes["width"] >= 2:
        yield replace(design, **sizes, **plainer)
        sizes = {name: int(size * _SHRINKING) for name, size in sizes.items()}


def _size(builder: Builder, state: SearchState) -> int | None:
    """Counts a network's parameters as a member, or gives None if it reads other members."""
    sample = state.sample
    model = builder.build(BuildContext(sample, sample.folds[0], 0))
    if any(tensor.name not in sample.encoder.specs for tensor in model.inputs):
        return None
    return int(builder.merge([model], BuildContext(sample, sample.folds[0], 0)).count_params())


def _check_same_data(trained: Schema, given: Schema) -> None:
    """The student keeps the ensemble's encoder, and learns labels encoded as the ensemble's are."""

    def outline(schema: Schema) -> set[Any]:
        return {*schema.targets, *((c.name, c.kind, c.shape) for c in schema.columns)}

    if other := outline(trained) - outline(given):
        names = sorted(each[0] if isinstance(each, tuple) else each.name for each in other)
        raise InputError(
            "Distillation needs the data that the ensemble was trained on. "
            f"Received: data that differs in {listing(names)}"
        )
