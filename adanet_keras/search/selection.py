"""Solves F for each candidate ensemble, and decides which ensemble goes on."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adanet_keras.cores import on_threads, usable_cores
from adanet_keras.errors import InputError
from adanet_keras.mixture import ComplexityRegularized, Ensembler, Mixture
from adanet_keras.records import CandidateReport, IterationReport
from adanet_keras.search.plan import Plan
from adanet_keras.subnetworks.member import Member
from adanet_keras.subnetworks.sample import Sample

_DIRECTIONS = {"objective": 1, "log_loss": 1, "rmse": 1, "mae": 1}
_DIRECTIONS |= {"accuracy": -1, "auc": -1, "r2": -1}
# Two candidates make three problems, and each holds a copy of the members' logits.
_SOLVED_AT_ONCE = 3


@dataclass(frozen=True)
class Contender:
    """One candidate ensemble, solved.

    Attributes:
        offered: The candidates that it was allowed to use.
        members: With their weights; those that have none and that nothing reads are left out.
    """

    offered: tuple[str, ...]
    members: tuple[Member, ...]
    mixture: Mixture
    metrics: dict[str, float]

    @property
    def newcomers(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.members if member.name in self.offered)


def solve_all(
    candidates: Sequence[Member], sample: Sample, plan: Plan, workers: int
) -> list[Contender]:
    """Solves each strategy's ensembles with each ensembler, side by side if there are workers."""
    members = list(sample.members.values())
    groups = (group for each in plan.strategies for group in each.ensembles(members, candidates))
    problems = list(itertools.product(dict.fromkeys(groups), plan.ensemblers))
    threads = solver_threads(plan, workers)
    mixtures = on_threads(lambda pair: _mix(pair[0], pair[1], sample, plan), problems, threads)
    return [
        _contender(group, ensembler, mixture, sample, plan)
        for (group, ensembler), mixture in zip(problems, mixtures, strict=True)
    ]


def solver_threads(plan: Plan, workers: int) -> int:
    """How many problems to solve at once. A user's own ensembler may keep state."""
    are_ours = all(type(each) is ComplexityRegularized for each in plan.ensemblers)
    return min(workers, usable_cores(), _SOLVED_AT_ONCE) if are_ours else 1


def trace_solvers(sample: Sample, plan: Plan) -> None:
    """Solves a problem of one row, so that a real one needs no trace."""
    for ensembler in plan.ensemblers:
        ensembler.mix(sample.head, [np.zeros((1, sample.head.outputs))], [0], sample.labels[:1])


def select(
    contenders: Sequence[Contender], history: Sequence[IterationReport], plan: Plan
) -> tuple[Contender | None, str]:
    """Returns the winner, or None if the ensemble stays as it is, and the reason."""
    if not contenders:
        return None, "no candidate reached the solver"
    name, sign = _criterion(plan.config.select_by)

    def score(objective: float, metrics: dict[str, float]) -> float:
        scores = {"objective": objective} | metrics
        if name not in scores:
            raise InputError(f"select_by must be one of {', '.join(scores)}. Received: {name!r}")
        return scores[name]

    best = min(contenders, key=lambda each: sign * score(each.mixture.objective, each.metrics))
    value, shown = score(best.mixture.objective, best.metrics), name.replace("objective", "F")
    if not history:
        return best, f"the best {shown} of the first iteration, {value:.6g}"
    before = score(history[-1].objective, history[-1].metrics)
    tried = sum(len(iteration.candidates) for iteration in history)
    tolerance = plan.habits.tolerance + plan.habits.doubt * tried
    change = f"{shown} from {before:.6g} to {value:.6g}"
    if best.newcomers and sign * (before - value) > tolerance * abs(before):
        return best, f"it takes {change}"
    if plan.config.force_grow:
        return best, f"growth is forced; it takes {change}"
    if not best.newcomers:
        return None, "the solver gave no candidate any weight"
    return None, f"the best would take {change}, not a gain of {tolerance:.2%}"


def with_objective(report: CandidateReport, contenders: Sequence[Contender]) -> CandidateReport:
    """Adds the F that a candidate reached, on its own if any strategy tried that."""
    own = [contender for contender in contenders if report.name in contender.offered]
    if not own:
        return report
    mixture = min(own, key=lambda each: (len(each.offered), each.mixture.objective)).mixture
    return replace(report, loss=mixture.loss, penalty=mixture.penalty, objective=mixture.objective)


def _criterion(select_by: str) -> tuple[str, int]:
    """Returns the score's name, and 1 if lower is better or else −1."""
    if select_by[:4] in ("min:", "max:"):
        return select_by[4:], 1 if select_by[:4] == "min:" else -1
    if (metric := select_by.rpartition("/")[2]) not in _DIRECTIONS:
        raise InputError(
            f"select_by must be one of {', '.join(_DIRECTIONS)}, or start with max: or min:. "
            f"Received: {select_by!r}"
        )
    return select_by, _DIRECTIONS[metric]


def _outputs(group: Sequence[Member], ensembler: Ensembler) -> list[tuple[Member, str]]:
    return [(member, member.outputs[0 if ensembler.reads == "logits" else -1]) for member in group]


def _mix(group: Sequence[Member], ensembler: Ensembler, sample: Sample, plan: Plan) -> Mixture:
    if plan.habits.solve_on == "training":
        rows = sample.folds[0].train
        inputs = [sample.output(*pair)[rows] for pair in _outputs(group, ensembler)]
    else:
        rows = sample.held_out
        inputs = [sample.held_out_output(*pair) for pair in _outputs(group, ensembler)]
    return ensembler.mix(
        sample.head,
        inputs,
        [member.complexity for member in group],
        sample.labels[rows],
        sample.weights_of(rows),
        [member.weight if member.name in sample.members else None for member in group],
    )


def _contender(
    group: Sequence[Member], ensembler: Ensembler, mixture: Mixture, sample: Sample, plan: Plan
) -> Contender:
    held_out = [sample.held_out_output(*pair) for pair in _outputs(group, ensembler)]
    metrics = plan.scorer(
        mixture.apply(held_out), sample.labels[sample.held_out], sample.weights_of(sample.held_out)
    )
    weighted = [replace(m, weight=w) for m, w in zip(group, mixture.weights, strict=True)]
    offered = tuple(member.name for member in group if member.name not in sample.members)
    return Contender(offered, _needed(weighted, sample, plan.config.force_grow), mixture, metrics)


def _needed(weighted: Sequence[Member], sample: Sample, keep_all: bool) -> tuple[Member, ...]:
    """Returns the members that have weight, and those whose layers they read, oldest first."""
    everyone = {name: replace(m, weight=np.zeros(())) for name, m in sample.members.items()}
    everyone |= {member.name: member for member in weighted}
    needed: list[Member] = []
    for member in reversed(everyone.values()):
        is_read = any(name in member.outputs for reader in needed for name in reader.reads)
        if is_read or member.weight.any() or (keep_all and member in weighted):
            needed.append(member)
    return tuple(reversed(needed))
