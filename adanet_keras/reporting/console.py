"""Progress on stderr: a bar on a terminal, plain lines elsewhere."""

import sys
from collections.abc import Sequence

from tqdm import tqdm

from adanet_keras.data.examples import TrainingData
from adanet_keras.records import IterationReport
from adanet_keras.reporting.text import iteration_text
from adanet_keras.search.events import Listener
from adanet_keras.search.run import Run
from adanet_keras.training.candidate import Candidate


class Console(Listener):
    def __init__(self, time_limit: float | None) -> None:
        self._time_limit = time_limit
        self._bar: tqdm | None = None

    def started(self, run: Run, data: TrainingData) -> None:
        for line in (f"Read {run.rows:,} rows.", *data.schema.describe(), *data.notes):
            self._say(line)
        if run.iterations:
            self._say(f"Resuming after iteration {len(run.iterations)}, {run.seconds:.1f} s in.")
        layout = "{desc} {bar} {n:.0f}/{total:.0f} s" if self._time_limit else "{desc} {n:.0f} s"
        self._bar = tqdm(
            desc="Searching", total=self._time_limit, bar_format=layout, leave=False, disable=None
        )

    def ticked(self, seconds: float) -> None:
        if self._bar is not None:
            self._bar.n = min(seconds, self._time_limit or seconds)
            self._bar.refresh()

    def committed(self, iteration: IterationReport, candidates: Sequence[Candidate]) -> None:
        self._say(iteration_text(iteration))
        if self._bar is not None:
            self._bar.set_description_str(f"F = {iteration.objective:.6g}")

    def finished(self, run: Run, reason: str) -> None:
        self._say(f"Stopped: {reason}.")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _say(self, text: str) -> None:
        tqdm.write(text, file=sys.stderr)
