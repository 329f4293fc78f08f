"""What a search has found, as plain records that need no TensorFlow to read."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class CandidateReport:
    """How one candidate did. Generators read these to decide what to try next.

    Attributes:
        name: Unique in the run.
        settings: The builder's own description of itself.
        steps: Optimizer steps, over all folds.
        seconds: The time its folds took, summed over workers.
        step_seconds: The part of `seconds` spent in the training graph.
        fold_losses: The held-out loss of each fold that was trained.
        training_loss: The loss on training batches, just before the best checkpoints.
        best_progress: How far through training the best checkpoints came, from 0 to 1.
        loss, penalty, objective: F and its two terms, for the best ensemble whose only newcomer is
            this candidate or, if the strategies offer none, for the best that includes it.
        dropped: Why the candidate never reached the solver.
    """

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    parameters: int = 0
    steps: int = 0
    seconds: float = 0.0
    step_seconds: float = 0.0
    fold_losses: tuple[float, ...] = ()
    training_loss: float | None = None
    best_progress: float | None = None
    complexity: float | None = None
    loss: float | None = None
    penalty: float | None = None
    objective: float | None = None
    dropped: str | None = None


@dataclass(frozen=True)
class MemberReport:
    """One member of an ensemble.

    Attributes:
        weight: A number, a list with one number an output, or a matrix as a list of rows.
        reads: The features and the other members' layers that it takes as inputs.
        layers: One line a layer, for people to read.
    """

    name: str
    weight: Any
    complexity: float
    parameters: int
    reads: tuple[str, ...]
    layers: tuple[str, ...]


@dataclass(frozen=True)
class IterationReport:
    """One round of the search, and the ensemble as it stood afterwards.

    Attributes:
        number: Counted from 1.
        kept: The candidates that joined the ensemble.
        reason: Why they did, or why none did.
        metrics: Scores on the held-out rows. These rows steer the search, so they flatter it.
        converged: Whether the solver proved the weights optimal.
    """

    number: int
    seconds: float
    candidates: tuple[CandidateReport, ...]
    kept: tuple[str, ...]
    reason: str
    members: tuple[MemberReport, ...]
    bias: tuple[float, ...]
    loss: float
    penalty: float
    objective: float
    metrics: dict[str, float]
    converged: bool

    @property
    def parameters(self) -> int:
        return sum(member.parameters for member in self.members)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "IterationReport":
        nested = {
            "candidates": [CandidateReport(**_tupled(each)) for each in stored["candidates"]],
            "members": [MemberReport(**_tupled(each)) for each in stored["members"]],
        }
        return cls(**_tupled(stored | nested))


def _tupled(stored: dict[str, Any]) -> dict[str, Any]:
    """JSON has no tuples. A weight stays a list, which is how it is reported."""
    return {
        key: tuple(value) if isinstance(value, list) and key != "weight" else value
        for key, value in stored.items()
    }
