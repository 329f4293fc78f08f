import sys

import numpy as np
import pytest

import adanet_keras as adanet
from adanet_keras.encoding.table import ROUNDING
from adanet_keras.subnetworks.trees.builder import BoostedTrees

pytest.importorskip("lightgbm")


def context(sample, fold):
    return adanet.BuildContext(sample, sample.folds[fold], seed=fold)


@pytest.mark.parametrize("label", ["answer", "grade", "amount"])
@pytest.mark.parametrize("random_splits", [False, True])
def test_the_graph_gives_lightgbms_logits(table, sample_of, label, random_splits):
    rows = table(label, rows=600)
    # Many categories, so that some splits send a set of them each way.
    rows["shop"] = [f"shop {int(size * 8)}" for size in rows.pop("size (cm)")]
    sample = sample_of(rows, label, folds=2)
    trees = BoostedTrees(rounds=25, least_rows=3, random_splits=random_splits, learning_rate=0.2)
    levels = sample.feature("levels")
    assert (levels == 0).any(), "the table has gaps"

    boosters = [trees.boost(context(sample, fold), sample.head, 0) for fold in (0, 1)]
    scores = [each.predict(np.floor(levels + ROUNDING), raw_score=True) for each in boosters]
    models = [trees.build(context(sample, fold)) for fold in (0, 1)]
    assert models[0].forest.routes.any()
    np.testing.assert_allclose(models[0]([levels]), trees.predict(models[0], [levels]), atol=1e-5)
    merged = trees.merge(models, context(sample, 0))
    expected = np.mean(scores, axis=0).reshape(len(levels), -1)
    np.testing.assert_allclose(merged([levels]), expected, atol=1e-5)


def test_a_run_with_trees_loads_without_lightgbm(table, tmp_path, monkeypatch):
    estimator = adanet.Estimator(tmp_path, trees=True, ensembler="mean", strategy="all", quiet=True)
    estimator.train(table(), "answer", max_iterations=1, folds=2)
    (trees,) = [m for m in estimator.summary()["members"] if "trees" in m["name"]]
    assert trees["complexity"] > 0

    monkeypatch.setitem(sys.modules, "lightgbm", None)
    loaded = adanet.Estimator.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(table()), estimator.predict_proba(table()))


def test_a_missing_extra_is_named(table, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(adanet.InputError, match=r"pip install .*\[trees\]"):
        adanet.Estimator(tmp_path, trees=True).train(table(), "answer")
