"""What proposes candidates, and what it is told about the search so far."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from adanet_keras.encoding import Encoder
from adanet_keras.errors import InputError
from adanet_keras.records import CandidateReport, IterationReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.member import Member
from adanet_keras.subnetworks.sample import Sample


@dataclass(frozen=True)
class SearchState:
    """The search so far. A generator that depends on nothing else resumes exactly.

    Attributes:
        history: Every earlier iteration, with a report on each of its candidates.
        seconds_left: The time that remains, or None without a time limit.
        workers: How many folds train at once. Use it only to share out `seconds_left`.
        random: Seeded from the run's seed and the iteration.
        now: The clock, in seconds. Unlike `time.monotonic`, it is the same in every process.
    """

    sample: Sample
    history: Sequence[IterationReport]
    seconds_left: float | None
    workers: int
    random: np.random.Generator
    now: Callable[[], float] = field(default_factory=lambda: monotonic)

    @property
    def members(self) -> list[Member]:
        """The ensemble, oldest member first."""
        return list(self.sample.members.values())

    @property
    def reports(self) -> list[CandidateReport]:
        """Every earlier candidate's report, oldest first."""
        return [report for iteration in self.history for report in iteration.candidates]


@dataclass(frozen=True)
class Habits:
    """The settings that suit a search space. Options of the same name override them.

    Attributes:
        nonnegative: Whether mixture weights stay at or above zero.
        tolerance: The share by which F must fall for a candidate to be kept.
        patience: The search stops after this many iterations in a row that keep no candidate.
        effort: With no limit given, it also stops once its candidates have cost this much, in the
            operations of `pace.cost`.
        doubt: What each candidate tried adds to the tolerance.
        fold_seconds: If the time limit times the workers is less, one split replaces `folds`.
    """

    folds: int = 1
    ensembler: tuple[str, ...] = ("scalar",)
    strategy: tuple[str, ...] = ("grow",)
    complexity: str = "depth"
    solve_on: str = "held_out"
    nonnegative: bool = True
    tolerance: float = 1e-4
    patience: int = 2
    effort: float = math.inf
    doubt: float = 0.0
    fold_seconds: float = 0.0


class Generator(ABC):
    """Proposes each iteration's candidates."""

    @abstractmethod
    def generate(self, state: SearchState) -> Sequence[Builder]:
        """Returns the next candidates, or none to end the search."""

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        """Returns the settings for this data, unless the user says otherwise."""
        return Habits()

    def restore(self, report: CandidateReport) -> Builder:
        """Returns the builder that a report came from, to replay it on other data."""
        raise InputError(
            f"Replay needs a generator that defines `restore`. Received: {type(self).__name__}"
        )
