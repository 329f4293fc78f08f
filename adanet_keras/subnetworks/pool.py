"""A fixed pool of users' Keras models as a search space."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import keras

from adanet_keras.encoding import Encoder
from adanet_keras.errors import InputError
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import BuildContext, Builder, Recipe
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.pooled import PooledModel, Trainable, Trained

Entry = Callable[..., keras.Model] | Trainable | Trained | Builder


class Pool(Generator):
    """Offers every entry in each iteration, with new seeds, until F stops falling.

    Args:
        entries: A list, or a dict by name, of functions that return a Keras model, `Trainable`s,
            `Trained` models and Builders.
        recipe: How the functions that have no recipe of their own are trained.
    """

    def __init__(
        self, entries: Sequence[Entry] | Mapping[str, Entry], recipe: Recipe | None = None
    ) -> None:
        if not isinstance(entries, list | tuple | Mapping) or not entries:
            raise InputError(f"A pool must be a list or dict of models. Received: {entries!r}")
        if not isinstance(entries, Mapping):
            names = [_name(entry) for entry in entries]
            names = [n if names.count(n) == 1 else f"{n}_{i}" for i, n in enumerate(names)]
            entries = dict(zip(names, entries, strict=True))
        self._builders = {str(k): _builder(str(k), entry, recipe) for k, entry in entries.items()}

    def __repr__(self) -> str:
        return f"Pool({list(self._builders.values())})"

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        return Habits(strategy=("grow", "all"), tolerance=2e-3, patience=1)

    def generate(self, state: SearchState) -> Sequence[Builder]:
        context = BuildContext(state.sample, state.sample.folds[0], seed=0)
        reports = {report.settings.get("entry"): report for report in state.reports}
        joined = {r.settings.get("entry") for r in state.reports if r.name in context.members}
        builders = []
        for name, builder in self._builders.items():
            if not isinstance(builder, PooledModel):
                builders.append(builder)
            elif name not in reports:
                builders.append(builder.inspected(context))
            elif not (isinstance(builder.source, Trained) and name in joined):
                builders.append(self.restore(reports[name]))
        return builders

    def restore(self, report: CandidateReport) -> Builder:
        settings = report.settings
        if isinstance(model := self._builders.get(settings.get("entry", "")), PooledModel):
            return replace(model, ending=settings["ending"], outputs=settings["outputs"])
        alike = [each for each in self._builders.values() if each.settings() == settings]
        if len(alike) != 1:
            raise InputError(
                "Replay needs exactly one entry of the pool with each member's name or settings. "
                f"Received: {len(alike)} for {report.name}"
            )
        return alike[0]


def _name(entry: Entry) -> str:
    if isinstance(entry, Builder):
        return entry.name
    if isinstance(entry, Trained):
        return "trained"
    name = getattr(entry.function if isinstance(entry, Trainable) else entry, "__name__", "")
    return name if name.isidentifier() else "model"


def _builder(name: str, entry: Entry, recipe: Recipe | None) -> Builder:
    if isinstance(entry, Builder):
        return entry
    if isinstance(entry, Trained):
        return PooledModel(name, entry)
    source = entry if isinstance(entry, Trainable) else Trainable(entry)
    return PooledModel(name, replace(source, recipe=source.recipe or recipe))
