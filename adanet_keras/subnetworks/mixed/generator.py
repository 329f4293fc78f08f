"""The search over joint networks, and the turns that search spaces take on mixed columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from adanet_keras.encoding import Encoder, TensorEncoding
from adanet_keras.records import CandidateReport, IterationReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.mixed.network import JointNetwork
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.shortlist import Shortlist

_DESIGNS = (
    JointNetwork(layers=2, width=128, dropout=0.2, weight_decay=0.3, epochs=12),
    JointNetwork(layers=1, width=64, dropout=0.3, weight_decay=1.0, epochs=8),
    JointNetwork(layers=3, width=192, dropout=0.1, weight_decay=0.1, epochs=20),
)
# The claim on the time of a space whose last iteration kept nothing, against 1 for the others.
_FRUITLESS_SHARE = 0.25


class JointGenerator(Shortlist):
    """Dense networks over every column, with convolutions along any sequences."""

    def designs(self, sample: Sample) -> Sequence[JointNetwork]:
        designs = list(_DESIGNS)
        tensors = sample.encoder.find(TensorEncoding)
        if tensors and any(sample.feature(name).ndim > 2 for name in tensors.names):
            designs.insert(1, replace(designs[0], convolve=True, layers=1, weight_decay=0.1))
        return [design.suited(sample) for design in designs]

    def restore(self, report: CandidateReport) -> Builder:
        return JointNetwork(**report.settings)


@dataclass(frozen=True)
class Turns(Generator):
    """Gives each iteration to the search space that is furthest behind its share.

    Each space is shown only its own iterations and its own part of the time.

    Attributes:
        spaces: By the `space` in their builders' settings; without one, that is `table`.
    """

    spaces: Mapping[str, Generator]

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        each = [space.habits(encoder, rows, time_limit) for space in self.spaces.values()]
        return replace(
            each[0],
            folds=min(habits.folds for habits in each),
            fold_seconds=max(habits.fold_seconds for habits in each),
            tolerance=min(habits.tolerance for habits in each),
            doubt=min(habits.doubt for habits in each),
            patience=sum(habits.patience for habits in each),
            effort=sum(habits.effort for habits in each),
        )

    def generate(self, state: SearchState) -> Sequence[Builder]:
        histories: dict[str, list[IterationReport]] = {name: [] for name in self.spaces}
        for iteration in state.history:
            histories[_space(iteration.candidates[0])].append(iteration)
        shares = {
            name: _FRUITLESS_SHARE if history and not history[-1].kept else 1.0
            for name, history in histories.items()
        }
        offers: list[tuple[str, float | None]]
        if (left := state.seconds_left) is None:
            # Counting iterations, not seconds, keeps a run without a time limit repeatable.
            order = sorted(shares, key=lambda name: len(histories[name]) / shares[name])
            offers = [(name, None) for name in order]
        else:
            spent = {name: sum(each.seconds for each in histories[name]) for name in shares}
            each = (left + sum(spent.values())) / sum(shares.values())
            order = sorted(shares, key=lambda name: spent[name] / shares[name])
            due = {name: min(left, each * shares[name] - spent[name]) for name in order}
            offers = [(name, seconds) for name, seconds in due.items() if seconds > 0]
            offers += [(name, left) for name in order]
        for name, seconds in offers:
            own = replace(state, history=histories[name], seconds_left=seconds)
            if builders := self.spaces[name].generate(own):
                return builders
        return []

    def restore(self, report: CandidateReport) -> Builder:
        return self.spaces[_space(report)].restore(report)


def _space(report: CandidateReport) -> str:
    return report.settings.get("space", "table")
