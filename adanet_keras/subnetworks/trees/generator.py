"""Adds boosted trees to another generator's candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adanet_keras.encoding import Encoder
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.trees.builder import BoostedTrees, import_lightgbm

_STYLES = (
    BoostedTrees("boosted"),
    BoostedTrees("random", 127, most_depth=14, least_rows=3, random_splits=True, column_share=0.8),
    BoostedTrees("deep", leaves=127, most_depth=12, least_rows=5, column_share=0.3),
    BoostedTrees("shallow", leaves=8, most_depth=4, least_rows=5, column_share=0.3),
)
# Rounds times the rate: about what boosting takes to converge.
_PATH_LENGTH = 30
_SHARE_OF_TIME = 0.15


@dataclass(frozen=True)
class WithTrees(Generator):
    """Adds the next style of trees to each iteration, while trees keep helping."""

    inner: Generator

    def __post_init__(self) -> None:
        import_lightgbm()

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        return self.inner.habits(encoder, rows, time_limit)

    def generate(self, state: SearchState) -> Sequence[Builder]:
        builders = list(self.inner.generate(state))
        tried = [report.name for report in state.reports if "style" in report.settings]
        kept = {name for iteration in state.history for name in iteration.kept}
        failures = sum(name not in kept for name in tried)
        if not builders or len(tried) == len(_STYLES) or failures == 2:
            return builders
        trees = replace(_sized(_STYLES[len(tried)], state), work=builders[-1].cost())
        return [*builders, trees]

    def restore(self, report: CandidateReport) -> Builder:
        if "style" in report.settings:
            return BoostedTrees(**report.settings)
        return self.inner.restore(report)


def _sized(trees: BoostedTrees, state: SearchState) -> BoostedTrees:
    """Raises the rate until the rounds that there is time for can converge."""
    sample = state.sample
    cells = len(sample.folds[0].train) * sample.feature("levels").shape[1]
    # A round's seconds on one core, with compiling and scoring it.
    each = sample.head.outputs * (2e-9 * cells + 3e-5 * trees.leaves)
    total = 60.0
    if state.seconds_left is not None:
        total = state.workers * (state.seconds_left + sum(i.seconds for i in state.history))
    rounds = int(np.clip(_SHARE_OF_TIME * total / len(sample.folds) / each, 20, 1000))
    rate = float(np.clip(_PATH_LENGTH / rounds, 0.03, 0.25))
    return replace(trees, rounds=rounds, learning_rate=round(rate, 3))
