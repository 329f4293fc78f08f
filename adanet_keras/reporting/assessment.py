"""How a model does on labelled rows: its scores, its errors and the columns that it leans on."""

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
    scores = scorer(predictor.logits(examples), examples.labels, examples.weights)
    importance = _importance(predictor, scorer, examples) if len(examples.features) > 1 else {}
    return Assessment(examples, predictor.outputs(examples), scores, importance)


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

    intact, importance = max(loss({}), 1e-12), {}
    for name, values in rows.features.items():
        shuffles = (values[random.permutation(len(rows))] for _ in range(_SHUFFLES))
        rises = [loss({name: shuffled}) / intact - 1 for shuffled in shuffles]
        importance[name] = float(np.mean(rises)), float(np.std(rises))
    return dict(sorted(importance.items(), key=lambda item: -item[1][0]))
