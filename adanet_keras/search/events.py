"""What a search tells its listeners."""

from collections.abc import Sequence

from adanet_keras.data.examples import TrainingData
from adanet_keras.records import IterationReport
from adanet_keras.search.run import Run
from adanet_keras.training.candidate import Candidate


class Listener:
    """Hears of a search's progress. A subclass overrides the events that it wants."""

    def started(self, run: Run, data: TrainingData) -> None:
        """The data is read and the directory claimed. A resumed run has iterations already."""

    def ticked(self, seconds: float) -> None:
        """Training goes on, this long into the run."""

    def committed(self, iteration: IterationReport, candidates: Sequence[Candidate]) -> None:
        """An iteration is safely stored."""

    def finished(self, run: Run, reason: str) -> None:
        """The search has ended by itself."""

    def close(self) -> None:
        """The search is over, whether it finished or failed."""
