import gc
import pickle
from dataclasses import dataclass

import keras
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import adanet_keras as adanet
from tests.tiny import Rounds

EXCEPTIONS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Repeated rows fall in other folds."
    for kind in ("dense", "sparse")
} | {"check_methods_sample_order_invariance": "float32 kernels round by the place in the batch."}
REGRESSOR_EXCEPTIONS = {
    "check_methods_subset_invariance": "float32 products round by the place in the batch."
}


@dataclass(frozen=True)
class LeastSquares(adanet.Builder):
    """Needs no steps, and so no tracing."""

    name = "least_squares"
    recipe = adanet.Recipe(epochs=0)

    def build(self, context):
        levels, labels = context.values("levels"), context.labels
        if context.head.task == "multiclass":
            labels = np.eye(context.head.outputs)[labels[:, 0].astype(int)]
        solved = np.linalg.lstsq(np.c_[levels, np.ones(len(levels))], labels)[0]
        layer = keras.layers.Dense(context.head.outputs, kernel_initializer="zeros")
        logits = layer(context.input("levels"))
        layer.set_weights([solved[:-1], solved[-1]])
        return context.model(logits)


QUICK = {"generator": Rounds(((LeastSquares(),),)), "max_iterations": 1}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["AdaNetClassifier", "AdaNetRegressor"])
def test_check_estimator(name):
    exceptions = EXCEPTIONS | (REGRESSOR_EXCEPTIONS if name == "AdaNetRegressor" else {})
    model = getattr(adanet, name)(**QUICK)
    results = check_estimator(model, expected_failed_checks=exceptions, on_fail=None)
    failed = {r["check_name"]: repr(r["exception"]) for r in results if r["status"] == "failed"}
    assert not failed and len(results) > 40


@pytest.mark.parametrize(
    ("name", "method"), [("AdaNetClassifier", "predict_proba"), ("AdaNetRegressor", "predict")]
)
def test_a_rows_place_changes_its_prediction_only_by_rounding(name, method):
    random = np.random.default_rng(0)
    x, chosen = random.uniform(0, 3, (60, 3)), random.permutation(60)[:23]
    predict = getattr(getattr(adanet, name)(**QUICK).fit(x, x[:, 0].astype(int)), method)
    np.testing.assert_allclose(predict(x[chosen]), predict(x)[chosen], atol=1e-6)


def test_a_pipeline_of_raw_columns_pickles_without_its_directory(table):
    def split(seed):
        rows = table(seed=seed).replace({"no": "NA"})
        return rows.drop(columns="answer"), rows["answer"]

    (X, y), (test, answers) = split(0), split(1)
    model = make_pipeline(FunctionTransformer(), adanet.AdaNetClassifier(max_iterations=1, folds=1))
    expected, folder = model.fit(X, y).predict_proba(test), model[-1].estimator_.model_dir
    assert model.score(test, answers) > 0.85 and list(model.classes_) == ["NA", "yes"]
    assert not hasattr(clone(model)[-1], "estimator_")
    stored = pickle.dumps(model)
    del model
    gc.collect()
    assert not folder.exists()
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(test), expected)


def test_grid_search_cross_validates_options(table):
    rows = table("amount")
    grid = {"options": [{"adanet_beta": 1e3}, {"adanet_beta": 0.0}]}
    search = GridSearchCV(adanet.AdaNetRegressor(**QUICK), grid, cv=2, refit=False)
    search.fit(rows.drop(columns="amount"), rows["amount"])
    assert search.best_index_ == 1 and search.best_score_ > 0.7
