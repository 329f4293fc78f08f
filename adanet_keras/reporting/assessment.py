"""How a model does on labelled rows: its scores, its errors and the columns that it leans on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from adanet_keras.data.examples import Examples

if TYPE_CHECKING:
    from adanet_keras.ensemble.predictor import Predictor
    from adanet_keras.ensemble.targets import Scorer

_MOST_ROWS_TO_SHUFFLE = 2000
_FEWEST_ROWS_TO_SHUFFLE = 200
_SHUFFLES = 3
# Rows to predict over all columns and shuffles, which keeps a wide table's report quick.
_PREDICTIONS = 200_000
# More columns than this are first shuffled in as many groups, and those that matter most go on.
_MOST_COLUMNS, _KEPT_GROUPS = 100, 20


@dataclass(frozen=True, eq=False)
class Assessment:
    """What the report shows about labelled rows.

    Attributes:
        outputs: Each label's class probabilities or values.
        importance: For each column, how much the loss rises when its values are shuffled among the
            rows, as a share of the loss: the mean and the standard deviation over the shuffles.
    """

    examples: Examples
    outputs: list[np.ndarray]
    scores: dict[str, float]
    importance: dict[str, tuple[float, float]]


def assess(predictor: "Predictor", scorer: "Scorer", examples: Examples) -> Assessment:
    assert examples.labels is not None
    logits, *outputs = predictor.run(examples)
    scores = scorer(logits, examples.labels, examples.weights)
    importance = _importance(predictor, scorer, examples) if len(examples.features) > 1 else {}
    return Assessment(examples, outputs, scores, importance)


def _importance(
    predictor: "Predictor", scorer: "Scorer", examples: Examples
) -> dict[str, tuple[float, float]]:
    random = np.random.default_rng(0)
    affordable = _PREDICTIONS // (_SHUFFLES * len(examples.features))
    count = np.clip(affordable, _FEWEST_ROWS_TO_SHUFFLE, _MOST_ROWS_TO_SHUFFLE)
    counted = len(examples) if examples.weights is None else np.flatnonzero(examples.weights)
    rows = examples.take(random.permutation(counted)[:count])

    def loss(changed: dict[str, np.ndarray]) -> float:
        logits = predictor.logits(replace(rows, features=rows.features | changed))
        return float(np.average(scorer.head.loss(logits, rows.labels), weights=rows.weights))

    def rise(names: Sequence[str]) -> float:
        order = random.permutation(len(rows))
        return loss({name: rows.features[name][order] for name in names}) / intact - 1

    intact, names = max(loss({}), 1e-12), list(rows.features)
    while len(names) > _MOST_COLUMNS:
        count = min(_MOST_COLUMNS, len(names) // 2)
        groups = sorted((names[first::count] for first in range(count)), key=rise, reverse=True)
        names = [name for group in groups[:_KEPT_GROUPS] for name in group]
    rises = {name: [rise([name]) for _ in range(_SHUFFLES)] for name in names}
    importance = {name: (float(np.mean(r)), float(np.std(r))) for name, r in rises.items()}
    return dict(sorted(importance.items(), key=lambda item: -item[1][0]))
