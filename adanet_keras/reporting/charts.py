"""The report's charts, as SVG. None holds a user's words, which stay in the page's own text."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from adanet_keras.records import IterationReport

_ACCENT, _FAINT, _WARM = "#2563b0", "#8a96a2", "#c2571a"
_BINS = 10
_MOST_POINTS = 1500


def growth(iterations: Sequence[IterationReport]) -> bytes:
    """F by iteration, with what each candidate offered, and the ensemble's size."""
    figure = Figure((9.6, 2.9), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    numbers = [each.number for each in iterations]
    tried = [(i.number, c.objective) for i in iterations for c in i.candidates if c.objective]
    highest, lowest = (extreme(i.objective for i in iterations) for extreme in (max, min))
    # A far worse candidate would flatten the ensemble's line.
    if tried := [pair for pair in tried if pair[1] <= max(2 * highest - lowest, 1.1 * highest)]:
        left.plot(*zip(*tried, strict=True), "x", color=_FAINT, label="with one candidate")
    left.plot(numbers, [i.objective for i in iterations], "o-", color=_ACCENT, label="ensemble")
    left.legend(frameon=False)
    right.bar(numbers, [len(each.members) for each in iterations], color=_ACCENT)
    right.yaxis.set_major_locator(MaxNLocator(integer=True))
    for axes, title in ((left, "F = validation loss + penalty"), (right, "members")):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _label(axes, "iteration", title)
    return _svg(figure)


def calibration(probabilities: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> bytes:
    """How often a prediction comes true: of the second of two classes, or of the likeliest."""
    binary = probabilities.shape[1] == 2
    chosen = np.ones_like(classes) if binary else probabilities.argmax(axis=1)
    stated = probabilities[np.arange(len(classes)), chosen]
    bins = np.minimum((stated * _BINS).astype(int), _BINS - 1)
    total, said, seen = (np.bincount(bins, weights * v) for v in (1, stated, classes == chosen))
    x, y = (each[total > 0] / total[total > 0] for each in (said, seen))
    figure = Figure((4.2, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "--", color=_FAINT)
    axes.plot(x, y, color=_ACCENT)
    axes.scatter(x, y, 12 + 250 * total[total > 0] / total.sum(), _ACCENT)
    subject = "second class" if binary else "predicted class"
    _label(axes, f"probability of the {subject}", "share of rows that have it")
    return _svg(figure)


def residuals(predictions: np.ndarray, values: np.ndarray) -> bytes:
    """Each row's error against its prediction, and how the errors are spread."""
    errors = values - predictions
    some = np.random.default_rng(0).permutation(len(errors))[:_MOST_POINTS]
    figure = Figure((9.6, 3.1), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    left.plot(predictions[some], errors[some], ".", color=_ACCENT, alpha=0.35, markeredgewidth=0)
    left.axhline(0, color=_WARM)
    right.hist(errors, 41, color=_ACCENT)
    _label(left, "predicted", "actual − predicted")
    _label(right, "actual − predicted", "rows")
    return _svg(figure)


def _label(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6ebf0")


def _svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
