"""One candidate on its way through the folds, from a builder to a member and a report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adanet_keras.errors import InputError
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import BuildContext, Builder
from adanet_keras.subnetworks.complexity import Measure
from adanet_keras.subnetworks.member import Member
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.training.trainer import Fit

_SCREENING_SHARES = (0.1, 0.3)
_LEAST_PROMISE = 1e-3


@dataclass
class Candidate:
    """A builder, a seed for each fold, and the folds trained so far.

    Attributes:
        dropped: Why it will not become a member.
    """

    name: str
    builder: Builder
    seeds: Sequence[int]
    fits: dict[int, Fit] = field(default_factory=dict)
    dropped: str | None = None
    member: Member | None = None
    _early: dict[int, Fit] = field(default_factory=dict)

    def record(self, fold: int, fit: Fit, sample: Sample, may_screen: bool) -> None:
        """Takes a fold's result, and drops the candidate if it shows no hope.

        Folds are judged in order, so that it does not matter which of them ends first.
        """
        self._early[fold] = fit
        screened = may_screen and self.builder.recipe.screen and sample.bias is not None
        while not self.dropped and (fold := len(self.fits)) in self._early:
            fit = self.fits[fold] = self._early.pop(fold)
            if fit.best is None or not np.isfinite(fit.held_out_logits).all():
                self.dropped = "diverged: its loss is not finite"
            elif screened and fold == 0 and len(self.seeds) > 1 and not _promises(fit, sample):
                self.dropped = "no help to the ensemble on the first fold"

    def freeze(self, sample: Sample, measure: Measure) -> Member:
        """Merges the folds into `member`, and returns that."""
        fits = [self.fits[fold] for fold in range(len(self.seeds))]
        context = BuildContext(sample, sample.folds[0], self.seeds[0])
        complexity = float(measure(self.builder, fits[0].model, context))
        if not 0 <= complexity < np.inf:
            raise InputError(f"A complexity must be finite and at least 0. Received: {complexity}")
        model = self.builder.merge([fit.model for fit in fits], context)
        logits = np.concatenate([fit.held_out_logits for fit in fits])
        self.member = Member(self.name, model, complexity, logits)
        return self.member

    def report(self) -> CandidateReport:
        """Returns what training showed. The solver's figures are added later."""
        fits = [self.fits[fold] for fold in sorted(self.fits)]
        report = CandidateReport(
            self.name,
            self.builder.settings(),
            parameters=sum(fit.model.count_params() for fit in fits),
            steps=sum(fit.steps for fit in fits),
            seconds=sum(fit.seconds for fit in fits),
            step_seconds=sum(fit.step_seconds for fit in fits),
            dropped=self.dropped,
        )
        if best := [fit.best for fit in fits if fit.best]:
            report = replace(
                report,
                fold_losses=tuple(point.held_out_loss for point in best),
                training_loss=float(np.mean([point.training_loss for point in best])),
                best_progress=sum(point.step for point in best) / max(1, report.steps),
            )
        if self.member:
            parameters, complexity = self.member.model.count_params(), self.member.complexity
            report = replace(report, parameters=parameters, complexity=complexity)
        return report


def enrol(builders: Sequence[Builder], folds: int, seed: int, iteration: int) -> list[Candidate]:
    """Gives each builder its seeds, and a name that is safe in files and graphs."""
    candidates: list[Candidate] = []
    for index, builder in enumerate(builders):
        name = f"t{iteration}_{re.sub(r'[^a-z0-9_]', '_', builder.name.lower())[:80]}"
        while name in (candidate.name for candidate in candidates):
            name += f"_{index}"
        seeds = np.random.SeedSequence([seed, iteration, index]).generate_state(folds)
        candidates.append(Candidate(name, builder, seeds.tolist()))
    return candidates


def _promises(fit: Fit, sample: Sample) -> bool:
    """Whether blending the first fold in could lower the loss, within a standard error."""
    rows = sample.folds[0].held_out
    ensemble = sample.held_out_logits[: len(rows)]
    before = sample.losses(ensemble, rows)
    for share in _SCREENING_SHARES:
        gains = before - sample.losses(ensemble + share * (fit.held_out_logits - ensemble), rows)
        if gains.mean() + gains.std() / np.sqrt(len(rows)) > _LEAST_PROMISE * before.mean():
            return True
    return False
