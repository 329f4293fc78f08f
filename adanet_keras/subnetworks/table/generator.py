"""The adaptive table search: start cheap, try each encoding, and build on what lowered F."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adanet_keras.encoding import Encoder
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.pace import Pace
from adanet_keras.subnetworks.table import moves
from adanet_keras.subnetworks.table.expansions import Expansions
from adanet_keras.subnetworks.table.network import TableNetwork

# Multiply-adds a candidate, over its folds: at most this in the opening iteration, and without a
# time limit, this times the growth below in later ones.
_OPENING_WORK = 8e10
_GROWTH = (1, 3, 4, 6)
_FEWEST_STEPS = 40


class TableGenerator(Generator):
    """Each iteration tries a new encoding while any is left, and varies a member that helps."""

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        # Folds multiply the cost, which pays only if each can still see its rows several times.
        affordable = rows <= 4000 * (time_limit or 30) and (time_limit or math.inf) >= 4
        return Habits(
            folds=5 if affordable else 1,
            strategy=("grow", "all"),
            tolerance=1e-4 if time_limit else 2e-3,
            patience=8 if time_limit else 2,
        )

    def generate(self, state: SearchState) -> Sequence[Builder]:
        planner = _Planner(state)
        networks: list[TableNetwork] = []
        for work in allowances(state):
            explores = not state.history or len(networks) % 2 == 0
            sources = [planner.families(), planner.variations()]
            for source in sources if explores else sources[::-1]:
                sized = (planner.sized(network, work) for network in source)
                if network := next(filter(planner.claim, sized), None):
                    networks.append(network)
                    break
        return networks

    def restore(self, report: CandidateReport) -> Builder:
        return TableNetwork(**report.settings)


def allowances(state: SearchState) -> list[float]:
    """Returns the work that each of this iteration's candidates may do."""
    done = len(state.history)
    if state.seconds_left is None:
        return [_OPENING_WORK * _GROWTH[min(done, len(_GROWTH) - 1)]] * 2
    pace = Pace.measure(state)
    count = max(2, -(-state.workers // 2))
    left = state.seconds_left * min(state.workers, count * len(state.sample.folds))
    if not done:
        return [min(_OPENING_WORK, pace.rate * left / 5 / count)] * count
    # A longer budget buys both more candidates and longer ones.
    total = left + state.workers * sum(iteration.seconds for iteration in state.history)
    seconds = max(0.7 * math.sqrt(total), total / 25, 3 * pace.overhead)
    while count > 1 and left < 0.6 * seconds * count:
        count -= 1
    seconds = left / count / max(1, round(left / count / seconds))
    return [pace.operations(seconds)] * count if seconds > 1.5 * pace.overhead else []


class _Planner:
    """Makes one iteration's networks from the reports on earlier ones."""

    def __init__(self, state: SearchState) -> None:
        self._state, sample = state, state.sample
        self._table = Expansions(sample)
        self._rows = len(sample.folds[0].train)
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
        design = replace(network, origin="", steps=0)
        for other in self._tried:
            like = 0.7 < other.steps / network.steps < 1.5
            if like and replace(other, origin="", steps=0) == design:
                return False
        self._tried.append(network)
        return True

    def families(self) -> Iterator[TableNetwork]:
        """Yields the untried families, those like the better opening network first."""
        losses = {r.settings["family"]: r.fold_losses[:1] for r in self._reports.values()}
        plain_leads = losses.get("plain", ()) < losses.get("bins", ())
        order = ["bins", "plain", *(moves.LIKE_PLAIN if plain_leads else moves.LIKE_BINS)]
        for family in order:
            if family in (network.family for network in self._tried):
                continue
            if family in moves.NEED_NUMBERS and not self._table.ordered:
                continue
            if family != "repeats" or self._table.repeating:
                yield self._suited(replace(moves.FAMILIES[family], family=family))

    def variations(self) -> Iterator[TableNetwork]:
        """Yields changes to members, best first by weight, diagnosis and the change's record."""
        scored = []
        for member in self._state.members:
            if not (report := self._reports.get(member.name)):
                continue
            parent, weight = TableNetwork(**report.settings), np.abs(member.weight).sum() + 0.01
            if member.name in (report.name for report in self._state.history[0].candidates):
                # An opening network was trained briefly, and before the noise was known.
                scored.append((2 * weight, replace(self._suited(parent), origin="tuned")))
                continue
            for name, move in moves.MOVES.items():
                odds = move.if_overfit if moves.overfits(report) else move.otherwise
                luck = self._state.random.lognormal(sigma=0.4)
                child = replace(move.apply(parent), origin=name)
                scored.append((weight * odds * self._record(name) * luck, child))
        scored.sort(key=lambda pair: -pair[0])
        return (network for score, network in scored if score > 0)

    def sized(self, network: TableNetwork, work: float) -> TableNetwork:
        """Cuts a network's steps to what this much work allows."""
        operations = network.count_operations(self._table, self._state.sample.head.outputs)
        affordable = int(work / len(self._state.sample.folds) / operations)
        steps = max(_FEWEST_STEPS, min(network.steps, affordable))
        return replace(network, operations=float(operations), steps=steps)

    def _record(self, move: str) -> float:
        """How much this move has lowered F for its work, against the other candidates."""
        history, factor = self._state.history, 1.0
        for before, iteration in zip(history, history[1:], strict=False):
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
        """Sets the training to suit the rows and the noise, as a prior's weight would be."""
        batch_size = int(np.clip(2 ** round(math.log2(3 * self._rows**0.5)), 64, 256))
        epochs = 30 / self._noise**0.7
        decay = 70 * math.sqrt(self._noise / self._rows) * batch_size / 256
        network = replace(
            network,
            batch_size=batch_size,
            steps=int(epochs * max(4, self._rows / batch_size)),
            weight_decay=round(min(decay, 5), 4),
            dropout=round(0.1 + 0.2 * self._noise, 2),
        )
        return self._with_log_link(network) if len(self._tried) % 2 == 0 else network

    def _with_log_link(self, network: TableNetwork) -> TableNetwork:
        """Uses a log link if the label is a skewed quantity that is never negative."""
        sample = self._state.sample
        target = sample.encoder.schema.targets[0]
        if sample.head.task != "regression" or sample.head.outputs > 1:
            return network
        shift, labels = target.mean / target.scale, sample.labels.astype(float)
        if not 0 < shift < 10 or labels.min() + shift < -1e-6 or np.mean(labels**3) < 0.5:
            return network
        shift = max(shift, -float(labels.min()))
        return replace(network, log_shift=shift, log_limit=math.log1p(labels.max() / shift))
