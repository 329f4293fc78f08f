"""The image search: test augmentations on small networks, then grow as far as the time allows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adanet_keras.encoding import Encoder
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.image.network import ImageNetwork
from adanet_keras.subnetworks.pace import Pace
from adanet_keras.subnetworks.sample import Sample

_SIZES = [
    ImageNetwork(width=16),
    *(ImageNetwork(width=width, skips=True) for width in (16, 24, 32)),
    *(ImageNetwork(width=width, skips=True, stem=True) for width in (32, 48, 64)),
    ImageNetwork(width=64, skips=True, stem=True, blocks=2),
]
_SHIFT = 0.05
_TRIALS = [
    replace(_SIZES[0], shift=shift, mirror=mirror)
    for mirror in (False, True)
    for shift in (0.0, _SHIFT)
]
# Operations a candidate: in the opening at most, and in any iteration without a time limit.
_OPENING_WORK, _MOST_WORK = 6e11, 2e13
# The opening's share of the time: as planned, and at most, since no speed has been measured yet.
_OPENING_SHARE, _MOST_OPENING_SHARE = 0.12, 0.18
_FEWEST_TRIAL_STEPS = 100
_GROWTH = 6
# One long training beats two shorter ones, so an iteration this near the end takes all the rest.
_LAST_GROWTH = 60
# The last networks ask for more than fits. Their deadline then ends them with the rate annealed.
_SURPLUS = 1.3
_CLOSE = 1.1


class ImageGenerator(Generator):
    """Each iteration trains the largest networks that can still see the images often enough."""

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        tolerance = max(1 / rows, 1e-3 if time_limit else 1e-2)
        return Habits(
            strategy=("grow", "all"), tolerance=tolerance, patience=3 if time_limit else 1
        )

    def generate(self, state: SearchState) -> Sequence[Builder]:
        sample, pace = state.sample, Pace.measure(state)
        if not (reports := [r for r in state.reports if _is_ours(r) and r.fold_losses]):
            return [] if state.history else _opening(state, pace)
        last = reports[-1]
        spent = last.steps * last.settings["operations"]
        work = spent * (_GROWTH if state.history[-1].kept else 1)
        count, surplus = 2, 1.0
        if state.seconds_left is None:
            if work > _MOST_WORK:
                return []
        else:
            count = -(-state.workers // len(sample.folds))
            left = pace.operations(state.seconds_left * state.workers / count)
            if left < spent / 2:
                return []
            if left < _LAST_GROWTH * spent:
                work, surplus = left, _SURPLUS
        size, best = _largest(sample, work), _augmentations(state)
        networks = (replace(size, shift=shift, mirror=mirror) for shift, mirror in best * count)
        return [network.sized(sample, work * surplus) for network in networks][:count]

    def restore(self, report: CandidateReport) -> Builder:
        return ImageNetwork(**report.settings)


def _opening(state: SearchState, pace: Pace) -> list[ImageNetwork]:
    """Tries each augmentation on a sample of the rows.

    Augmentation always loses a short race on all the rows. A sample that is seen as often as later
    networks will see the whole overfits as they will, and so shows whether it pays.
    """
    sample, epochs = state.sample, _enough_epochs(state.sample)
    seconds = math.inf if state.seconds_left is None else state.seconds_left
    total = pace.rate * state.workers * seconds
    work = min(_OPENING_WORK, _OPENING_SHARE * total / len(_TRIALS))
    if work < _FEWEST_TRIAL_STEPS * len(sample.folds) * _SIZES[0].count_operations(sample):
        trials = [replace(trial, epochs=epochs) for trial in _TRIALS[: state.workers]]
        return [trial.sized(sample, 2 * total / len(trials)) for trial in trials]
    turns = math.ceil(len(_TRIALS) * len(sample.folds) / state.workers)
    most = None if state.seconds_left is None else _MOST_OPENING_SHARE * seconds / turns
    trials = [replace(trial, epochs=epochs, seconds=most).sized(sample, work) for trial in _TRIALS]
    return [replace(trial, share=max(1e-4, round(trial.epochs / epochs, 4))) for trial in trials]


def _enough_epochs(sample: Sample) -> float:
    """With fewer passes than this, a smaller network that makes more of them does better."""
    return float(np.clip(10 * (50_000 / sample.folds[0].size) ** 0.55, 2, 100))


def _largest(sample: Sample, work: float) -> ImageNetwork:
    epochs = _enough_epochs(sample)
    sizes = [size for size in _SIZES if size.affordable_epochs(sample, work) >= epochs]
    return replace((sizes or _SIZES[:1])[-1], epochs=4 * epochs)


def _augmentations(state: SearchState) -> list[tuple[float, bool]]:
    """Returns the shift and mirror with the lowest F, and the next if it came close.

    A longer training outranks a shorter one, so only the latest comparison counts.
    """
    for iteration in reversed(state.history):
        scores = sorted(
            (report.objective, report.settings["shift"], report.settings["mirror"])
            for report in iteration.candidates
            if _is_ours(report) and report.objective is not None
        )
        if scores:
            return [each[1:] for each in scores[:2] if each[0] <= _CLOSE * scores[0][0]]
    return [(0.0, False)]


def _is_ours(report: CandidateReport) -> bool:
    return report.settings.get("space") == ImageNetwork.space
