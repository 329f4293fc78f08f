"""The AdaNet loop: generate, train, solve, select, commit."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.errors import InputError
from adanet_keras.records import CandidateReport, IterationReport
from adanet_keras.search.budget import Budget
from adanet_keras.search.directory import RunDirectory
from adanet_keras.search.events import Listener
from adanet_keras.search.plan import Plan
from adanet_keras.search.run import Run
from adanet_keras.search.selection import (
    Contender,
    select,
    solve_all,
    solver_threads,
    trace_solvers,
    with_objective,
)
from adanet_keras.subnetworks import Builder, SearchState
from adanet_keras.subnetworks.member import Member
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.training.candidate import Candidate, enrol
from adanet_keras.training.dispatch import train_folds
from adanet_keras.training.executor import Executor


@dataclass
class Controller:
    """Grows the ensemble in `sample`, and keeps `run` and the directory up to date."""

    plan: Plan
    budget: Budget
    executor: Executor
    directory: RunDirectory
    listeners: Sequence[Listener]
    run: Run
    sample: Sample
    # How long the last iteration took after its steps. Until then, about the solver's tracing.
    _closing_seconds: float = 0.5
    _solver_is_traced: bool = False

    def search(self) -> Ensemble:
        while not (ending := self.budget.reason_to_stop(self.run.iterations)):
            started = self.budget.now()
            if not (builders := self._generate()):
                ending = "the generator has no further candidate worth the time"
                break
            candidates = self._train(builders)
            stepped = self.budget.now()
            trained = self._freeze(candidates)
            contenders = solve_all(trained, self.sample, self.plan, self.executor.workers)
            winner, reason = select(contenders, self.run.iterations, self.plan)
            reports = tuple(with_objective(each.report(), contenders) for each in candidates)
            self._commit(winner, reason, reports, started)
            for listener in self.listeners:
                listener.committed(self.run.iterations[-1], candidates)
            self._closing_seconds = self.budget.now() - stepped
        if self.sample.bias is None:
            raise InputError("The generator must propose a first candidate. Received: none")
        for listener in self.listeners:
            listener.finished(self.run, ending)
        return Ensemble(self.sample.encoder, list(self.sample.members.values()), self.sample.bias)

    @property
    def _last(self) -> IterationReport | None:
        return self.run.iterations[-1] if self.run.iterations else None

    @property
    def _number(self) -> int:
        return len(self.run.iterations) + 1

    def _generate(self) -> Sequence[Builder]:
        random = np.random.default_rng([self.plan.config.seed, self._number])
        seconds, workers = self.budget.seconds_left, self.executor.workers
        history, now = self.run.iterations, self.budget.now
        state = SearchState(self.sample, history, seconds, workers, random, now)
        return self.plan.generator.generate(state)

    def _train(self, builders: Sequence[Builder]) -> list[Candidate]:
        def tick() -> None:
            spent = self.budget.spent  # Every process reads the clock, whoever listens.
            for listener in self.listeners:
                listener.ticked(spent)
            # From the first tick on, the folds are stepping and leave Python free to trace.
            if not self._solver_is_traced and solver_threads(self.plan, self.executor.workers) > 1:
                self._solver_is_traced = True
                spare.submit(trace_solvers, self.sample, self.plan)

        config = self.plan.config
        candidates = enrol(builders, len(self.sample.folds), config.seed, self._number)
        deadline, may_screen = self.budget.deadline - self._closing_seconds, not config.force_grow
        with ThreadPoolExecutor(1) as spare:
            train_folds(candidates, self.sample, self.executor, deadline, may_screen, tick)
        return candidates

    def _freeze(self, candidates: Sequence[Candidate]) -> list[Member]:
        hopeful = [candidate for candidate in candidates if not candidate.dropped]
        return [candidate.freeze(self.sample, self.plan.complexity) for candidate in hopeful]

    def _commit(
        self,
        winner: Contender | None,
        reason: str,
        reports: tuple[CandidateReport, ...],
        started: float,
    ) -> None:
        seconds = self.budget.now() - started
        if winner:
            mixture = winner.mixture
            iteration = IterationReport(
                self._number,
                seconds,
                reports,
                winner.newcomers,
                reason,
                members=tuple(member.report() for member in winner.members),
                bias=tuple(mixture.bias.tolist()),
                loss=mixture.loss,
                penalty=mixture.penalty,
                objective=mixture.objective,
                metrics=winner.metrics,
                converged=mixture.converged,
            )
            self.sample = self.sample.with_ensemble(winner.members, mixture.bias)
        elif self._last:
            iteration = replace(self._last, number=self._number, seconds=seconds, kept=())
            iteration = replace(iteration, candidates=reports, reason=reason)
        else:
            fates = "; ".join(f"{report.name} {report.dropped}" for report in reports)
            raise InputError(f"Some candidate of the first iteration must train. Received: {fates}")
        run = replace(
            self.run, seconds=self.budget.spent, iterations=(*self.run.iterations, iteration)
        )
        members = list(self.sample.members.values())
        self.run = self.directory.commit(run, self.sample.encoder, members)
