"""Turns the time that is left into amounts of work, from the speed measured so far."""

from dataclasses import dataclass
from typing import Self

from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.generator import SearchState

# Until something has been measured: multiply-adds a second on one core, and the seconds that a
# candidate spends outside its steps. A wrong guess costs little, since folds keep to a deadline.
_FIRST_RATE = 6e10
_FIRST_OVERHEAD = 0.7
_EFFORT_A_ROW, _FEWEST_ROWS = 7e8, 1000


def cost(report: CandidateReport) -> float:
    """Returns a candidate's operations, with its tracing. Unlike seconds, they never vary."""
    return report.steps * report.settings.get("operations", 0) + _FIRST_RATE * _FIRST_OVERHEAD


def effort(rows: int) -> float:
    """Returns the cost that a search without limits may spend on this many rows."""
    return _EFFORT_A_ROW * max(rows, _FEWEST_ROWS)


@dataclass(frozen=True)
class Pace:
    """How fast this machine has trained candidates whose settings give `operations` a step."""

    rate: float
    overhead: float

    @classmethod
    def measure(cls, state: SearchState) -> Self:
        reports = [r for r in state.reports if r.step_seconds and "operations" in r.settings]
        if not reports:
            return cls(_FIRST_RATE, _FIRST_OVERHEAD)
        work = sum(report.steps * report.settings["operations"] for report in reports)
        last = state.history[-1]
        training = sum(report.seconds for report in last.candidates)
        between = max(0.0, last.seconds - training / min(state.workers, len(last.candidates)))
        around = sum(report.seconds - report.step_seconds for report in reports) / len(reports)
        overhead = around + between * state.workers / len(last.candidates)
        return cls(work / sum(report.step_seconds for report in reports), overhead)

    def operations(self, seconds: float) -> float:
        """Returns the work that one candidate gets done in this many seconds of one worker."""
        return max(0.0, seconds - self.overhead) * self.rate
