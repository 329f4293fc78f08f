"""A search that tries a few set designs, then varies the training of those that helped."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from adanet_keras.encoding import Encoder
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.pace import Pace, effort
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.stock import StockNetwork
from adanet_keras.subnetworks.table.moves import overfits

_WORK = 1e12  # The most operations of a candidate, over its folds, without a time limit.
_SHARE_OF_TIME = 0.6
_VALUES_A_SECOND = 6e5  # Of features, that five folds have the time to learn from.
_MOST_DROPOUT = 0.8


class Shortlist(Generator):
    """A subclass lists the designs."""

    @abstractmethod
    def designs(self, sample: Sample) -> Sequence[StockNetwork]:
        """Returns networks with distinct names and the epochs that suit them, best bets first."""

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        values = rows * sum(spec.shape.num_elements() for spec in encoder.specs.values())
        affordable = values <= _VALUES_A_SECOND * (time_limit or 60) and (time_limit or 60) >= 8
        return Habits(
            folds=5 if affordable else 1,
            strategy=("grow", "all"),
            tolerance=max(1 / rows, 1e-4 if time_limit else 5e-3),
            patience=4 if time_limit else 1,
            effort=effort(rows),
        )

    def generate(self, state: SearchState) -> Sequence[Builder]:
        sample, work = state.sample, _WORK
        count = max(2, state.workers // len(sample.folds))
        if state.seconds_left is not None:
            pace = Pace.measure(state)
            seconds = state.seconds_left * min(state.workers / count, len(sample.folds))
            if state.history and seconds < 3 * pace.overhead:
                return []
            spent = sum(iteration.seconds for iteration in state.history)
            work = pace.operations(seconds * (1 if spent > state.seconds_left else _SHARE_OF_TIME))
        return list(islice(self._proposals(state, work), count))

    def _proposals(self, state: SearchState, work: float) -> Iterator[StockNetwork]:
        designs = self.designs(state.sample)
        reports = {r.name: r for r in state.reports if r.settings.get("space") == designs[0].space}
        tried = {name: replace(designs[0], **report.settings) for name, report in reports.items()}
        seen = list(tried.values())
        for design in designs:
            if design.name not in (network.name for network in seen):
                yield design.sized(state.sample, work)
        members = [member for member in state.members if member.name in tried]
        for member in sorted(members, key=lambda each: -np.abs(each.weight).sum()):
            for child in _variations(tried[member.name], overfits(reports[member.name])):
                sized = child.sized(state.sample, work)
                if sized.epochs > 0.7 * child.epochs and not any(_alike(sized, n) for n in seen):
                    seen.append(sized)
                    yield sized
                    break


def _variations(parent: StockNetwork, overfit: bool) -> list[StockNetwork]:
    """Returns changes to a network's training, the likeliest to help first."""
    stricter = replace(parent, dropout=round(min(_MOST_DROPOUT, parent.dropout + 0.15), 2))
    if overfit:
        return [stricter, replace(parent, epochs=parent.epochs / 2)]
    return [replace(each, epochs=2 * parent.epochs) for each in (stricter, parent)] + [stricter]


def _alike(one: StockNetwork, other: StockNetwork) -> bool:
    same = (one.name, one.dropout) == (other.name, other.dropout)
    return same and 0.75 < one.epochs / other.epochs < 1.35
