"""Adds boosted trees to another generator's candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adanet_keras.encoding import Encoder
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.trees.builder import BoostedTrees, import_lightgbm, pairable, table_of
from adanet_keras.subnetworks.trees.pairs import pairs_among

_DEEP = BoostedTrees("deep", leaves=127, most_depth=12, least_rows=5, column_share=0.3)
_STYLES = (
    BoostedTrees("diagonal", paired=8, column_share=0.2),
    replace(_DEEP, style="partial", tree_share=0.5, column_share=0.5),
    _DEEP,
    BoostedTrees("shallow", leaves=8, most_depth=4, least_rows=5, column_share=0.3),
    BoostedTrees("random", 127, most_depth=14, least_rows=3, random_splits=True, column_share=0.8),
)
# Rounds times the rate: about what boosting takes to converge.
_PATH_LENGTH = 30
# The first style's share of the time, and each later one's of the one before.
_SHARE_OF_TIME, _DECLINE = 0.15, 0.75
_MOST_BINS = 255  # LightGBM's, for each column.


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
        trees = _sized(_STYLES[len(tried)], state, _SHARE_OF_TIME * _DECLINE ** len(tried))
        return [*builders, replace(trees, work=builders[-1].cost())]

    def restore(self, report: CandidateReport) -> Builder:
        if "style" in report.settings:
            return BoostedTrees(**report.settings)
        return self.inner.restore(report)


def _sized(trees: BoostedTrees, state: SearchState, share: float) -> BoostedTrees:
    """Raises the rate until the rounds that there is time for can converge."""
    sample = state.sample
    table = table_of(sample)
    paired = min(trees.paired, len(pairable(table)))
    if trees.paired and paired < 2:
        trees = BoostedTrees("boosted")
    rows, pairs = len(sample.folds[0].train), len(pairs_among(range(paired)))
    bins = np.minimum(table.sizes, _MOST_BINS).sum() + _MOST_BINS * pairs
    # A tree's seconds on one core: filling histograms, searching them, compiling and scoring.
    each = trees.tree_share * (
        3.3e-9 * rows * (len(table.sizes) + pairs) + 8e-10 * trees.leaves * bins
    )
    each = sample.head.outputs * (each + 4.4e-6 * trees.leaves + 4e-8 * rows)
    total = 60.0
    if state.seconds_left is not None:
        total = state.workers * (state.seconds_left + sum(i.seconds for i in state.history))
    rounds = int(np.clip(share * total / len(sample.folds) / each, 20, 1000))
    rate = float(np.clip(_PATH_LENGTH / rounds, 0.03, 0.25))
    return replace(trees, rounds=rounds, learning_rate=round(rate, 3))
