"""When a search must stop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from adanet_keras.records import IterationReport
from adanet_keras.search.plan import Plan
from adanet_keras.subnetworks.pace import cost

_SHORTEST_ITERATION = 0.5


@dataclass(frozen=True)
class Budget:
    """A plan's limits, on a clock that includes the time spent before a resumption.

    Attributes:
        origin: When the run would have begun had it been unbroken, by the clock `now`.
    """

    plan: Plan
    origin: float
    deadline: float
    now: Callable[[], float]

    @property
    def spent(self) -> float:
        return self.now() - self.origin

    @property
    def seconds_left(self) -> float | None:
        return None if self.deadline == math.inf else max(0.0, self.deadline - self.now())

    def reason_to_stop(self, history: Sequence[IterationReport]) -> str | None:
        """Says why there should be no further iteration. The first one always runs."""
        config, habits = self.plan.config, self.plan.habits
        if not history:
            return None
        if len(history) >= (config.max_iterations or math.inf):
            return "the iteration limit is reached"
        if self.deadline - self.now() < _SHORTEST_ITERATION:
            return "the time is up"
        effort = sum(cost(report) for iteration in history for report in iteration.candidates)
        if effort > habits.effort and not (config.max_iterations or config.time_limit):
            return "this many rows are worth no more by default; a time limit searches on"
        if len(history) <= habits.patience:
            return None
        recent = history[-habits.patience :]
        if not config.force_grow:
            stalled = not any(iteration.kept for iteration in recent)
        elif config.max_iterations or config.time_limit:
            stalled = False
        else:
            best = min(iteration.objective for iteration in history[: -habits.patience])
            stalled = min(each.objective for each in recent) > best * (1 - habits.tolerance)
        return "F has stopped falling" if stalled else None
