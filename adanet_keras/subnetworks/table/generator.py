"""The adaptive table search: start cheap, try each encoding, and build on what lowered F."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adanet_keras.encoding import Encoder
from adanet_keras.errors import InputError
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.pace import Pace, effort
from adanet_keras.subnetworks.table import moves
from adanet_keras.subnetworks.table.expansions import Expansions
from adanet_keras.subnetworks.table.log_link import LogLink
from adanet_keras.subnetworks.table.network import TableNetwork

# Multiply-adds a candidate, over its folds: at most this in the opening iteration, and without a
# time limit, this times the growth below in later ones.
_OPENING_WORK = 8e10
_GROWTH = (1, 3, 4, 6)
_FEWEST_STEPS = 60

# A network, and the fewest epochs with which it is worth training.
Proposal = tuple[TableNetwork, float]


@dataclass(frozen=True)
class TableGenerator(Generator):
    """Each iteration tries a new encoding while any is left, and varies a member that helps.

    Attributes:
        without: The families of networks to leave out.
    """

    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not set(self.without) < set(moves.FAMILIES):
            raise InputError(
                f"`without` must name some of {', '.join(moves.FAMILIES)}. Received: {self.without}"
            )

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        # Folds multiply the cost, which pays only if each can still see its rows several times.
        # They also give the solver a logit for every row and class.
        classes = sum(len(target.classes) for target in encoder.schema.targets)
        cells = rows * len(encoder.schema.columns)
        seconds = max(4, rows / 4000, rows * classes / 50_000, cells / 200_000)
        return Habits(
            folds=5 if seconds <= (time_limit or 30) else 1,
            # With less, one long training beats five brief ones.
            fold_seconds=min(rows / 500, 20 + rows / 2000),
            strategy=("grow", "all"),
            # A useless member lowers F by about 1 / rows of itself, by chance.
            tolerance=max(1 / rows, 1e-4 if time_limit else 2e-3),
            # The more candidates meet the same held-out rows, the luckier the luckiest.
            doubt=0.4 / rows,
            patience=8 if time_limit else 2,
            effort=effort(rows),
        )

    def generate(self, state: SearchState) -> Sequence[Builder]:
        planner = _Planner(state)
        networks: list[TableNetwork] = []
        for work in allowances(state):
            explores = len(networks) % 2 == 0
            sources = [planner.families(self.without), planner.variations()]
            for source in sources if explores else sources[::-1]:
                sized = (planner.sized(network, work, least) for network, least in source)
                if network := next(filter(planner.claim, filter(None, sized)), None):
                    networks.append(network)
                    break
        return networks

    def restore(self, report: CandidateReport) -> Builder:
        return TableNetwork(**report.settings)


def allowances(state: SearchState) -> list[float]:
    """Returns the work that each of this iteration's candidates may do."""
    done = len(state.history)
    if state.seconds_left is None:
        work = _OPENING_WORK * _GROWTH[min(done, len(_GROWTH) - 1)]
        return [min(work, effort(state.sample.folds[0].size) / 6)] * 2
    pace = Pace.measure(state)
    count = max(2, -(-state.workers // 2))
    left = state.seconds_left * min(state.workers, count * len(state.sample.folds))
    if not done:
        return [min(_OPENING_WORK, pace.rate * left / 5 / count)] * count
    # A longer budget buys both more candidates and longer ones. Where each costs more to set up,
    # as on a slow core, there are fewer.
    total = left + state.workers * sum(iteration.seconds for iteration in state.history)
    seconds = max(math.sqrt(max(0.49, pace.overhead) * total), total / 25, 3 * pace.overhead)
    while count > 1 and left < 0.6 * seconds * count:
        count -= 1
    seconds = left / count / max(1, round(left / count / seconds))
    return [pace.operations(seconds)] * count if seconds > 1.5 * pace.overhead else []


class _Planner:
    """Makes one iteration's networks from the reports on earlier ones."""

    def __init__(self, state: SearchState) -> None:
        self._state, sample = state, state.sample
        self._table = Expansions.of(sample)
        self._rows = sample.folds[0].size
        self._steps_per_epoch = max(1, self._rows / TableNetwork.batch_size)
        self._reports = {r.name: r for r in state.reports if "family" in r.settings}
        self._tried = [TableNetwork(**report.settings) for report in self._reports.values()]
        # The share of the label that nothing explains yet sets how strongly to regularise.
        self._noise = 0.3
        if state.history:
            rows = sample.held_out
            prior = sample.head.prior(sample.labels, sample.weights)
            constant = sample.mean_loss(np.tile(prior, (len(rows), 1)), rows)
            self._noise = float(np.clip(state.history[-1].loss / (constant + 1e-12), 0.01, 1))

    def claim(self, network: TableNetwork) -> bool:
        """Notes a network as tried, and says whether it is new."""
        design = replace(network, origin="", epochs=0)
        for other in self._tried:
            like = 0.7 < other.epochs / network.epochs < 1.5
            if like and replace(other, origin="", epochs=0) == design:
                return False
        self._tried.append(network)
        return True

    def families(self, without: Sequence[str]) -> Iterator[Proposal]:
        """Yields the untried families, in the order that the opening suggests."""
        origin = "start" if self._reports else "opening"
        tried = {network.family for network in self._tried if network.origin == origin}
        tried.update(without)
        for family in moves.ORDERS[self._order()].split():
            if family in tried or (family in moves.NEED_NUMBERS and not self._table.ordered):
                continue
            if family != "repeats" or self._table.repeating:
                network = self._suited(
                    replace(moves.FAMILIES[family], family=family, origin=origin)
                )
                # With less training than the least that any member had, it would not get in.
                epochs = [parent.epochs for parent, _, _ in self._parents()]
                yield network, min(network.epochs, min(epochs, default=0) / 2)

    def variations(self) -> Iterator[Proposal]:
        """Yields changes to members, best first by weight, diagnosis and the change's record."""
        scored = []
        for parent, report, weight in self._parents():
            for name, move in moves.MOVES.items():
                odds = move.if_overfit if moves.overfits(report) else move.otherwise
                luck = self._state.random.lognormal(sigma=0.4)
                child = replace(move.apply(parent), origin=name)
                least = 0.7 * min(child.epochs, parent.epochs)
                scored.append((weight * odds * self._record(name) * luck, (child, least)))
        scored.sort(key=lambda pair: -pair[0])
        return (proposal for score, proposal in scored if score > 0)

    def sized(self, network: TableNetwork, work: float, least: float) -> TableNetwork | None:
        """Cuts a network's epochs to what this much work allows, if that leaves enough."""
        operations = network.count_operations(self._table, self._state.sample.head.outputs)
        steps = max(_FEWEST_STEPS, work / len(self._state.sample.folds) / operations)
        epochs = min(network.epochs, steps / self._steps_per_epoch)
        if epochs < least:
            return None
        return replace(network, operations=float(operations), epochs=round(epochs, 4))

    def _order(self) -> str:
        if not self._reports:
            return "opening"
        if self._noise > 0.75:
            return "noisy"
        losses = {
            report.settings["family"]: report.fold_losses[0]
            for report in self._reports.values()
            if report.settings["origin"] == "opening" and report.fold_losses
        }
        smooth = losses.get("fourier", math.inf) < losses.get("bins", math.inf)
        return "smooth" if smooth else "sharp"

    def _parents(self) -> Iterator[tuple[TableNetwork, CandidateReport, float]]:
        """Yields the members to build on. The opening's were trained before the noise was known."""
        for member in self._state.members:
            report = self._reports.get(member.name)
            if report and report.settings["origin"] != "opening":
                yield TableNetwork(**report.settings), report, np.abs(member.weight).sum() + 0.01

    def _record(self, move: str) -> float:
        """How much this move has lowered F for its work, against the other candidates."""
        history, factor = self._state.history, 1.0
        for before, iteration in itertools.pairwise(history):
            returns = {
                report.name: max(0, before.objective - (report.objective or math.inf))
                / max(1, report.steps * report.settings.get("operations", 1))
                for report in iteration.candidates
            }
            for report in iteration.candidates:
                if report.settings.get("origin") == move:
                    kept = report.name in iteration.kept
                    factor *= 0.4 + kept * returns[report.name] / (max(returns.values()) or 1)
        return factor

    def _suited(self, network: TableNetwork) -> TableNetwork:
        """Sets the training: the fewer the rows and the more the noise, the stronger the prior."""
        noise = self._noise
        chance = math.sqrt(noise / self._rows)  # How much a useless input seems to explain.
        decay = 70 * chance * (1 + 3 * noise**4)
        epochs = 30 * (1 - 0.7 * noise) / noise**0.7
        return replace(
            network,
            epochs=max(epochs * max(4, self._steps_per_epoch), _FEWEST_STEPS)
            / self._steps_per_epoch,
            weight_decay=round(min(decay * network.weight_decay, 5), 4),
            sparsity=round(chance * network.sparsity, 6),
            dropout=round(0.1 + 0.2 * noise, 2),
            log_link=len(self._tried) % 2 == 0 and LogLink.fit(self._state.sample) is not None,
        )
