from types import SimpleNamespace

import numpy as np

from adanet_keras.data.examples import Examples
from adanet_keras.data.schema import Target
from adanet_keras.ensemble.targets import Scorer
from adanet_keras.heads import Regression
from adanet_keras.reporting.assessment import assess


def test_the_few_columns_that_matter_are_found_among_many_in_few_predictions():
    random, calls = np.random.default_rng(0), []
    features = {str(index): random.normal(size=300) for index in range(1500)}

    def logits(examples):
        calls.append(len(examples))
        x = examples.features
        return (4 * x["1234"] + 2 * x["7"] + x["800"])[:, None].astype(np.float32)

    labels = logits(Examples(features)) + random.normal(size=(300, 1)).astype(np.float32)
    predictor = SimpleNamespace(logits=logits, run=lambda examples: 2 * [logits(examples)])
    scorer = Scorer(Regression(), [Target("y", "regression")])
    importance = assess(predictor, scorer, Examples(features, labels)).importance
    assert list(importance)[:3] == ["1234", "7", "800"] and len(calls) < 500
