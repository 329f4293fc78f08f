import sys
import threading

import numpy as np
import pandas as pd
import pytest

import adanet_keras as adanet
from adanet_keras.subnetworks.trees.builder import BoostedTrees
from adanet_keras.subnetworks.trees.forest import tree_codes

pytest.importorskip("lightgbm")


def context(sample, fold):
    return adanet.BuildContext(sample, sample.folds[fold], seed=fold)


@pytest.mark.parametrize("label", ["answer", "grade", "amount"])
@pytest.mark.parametrize("style", [{}, {"random_splits": True}, {"paired": 2}])
def test_the_graph_gives_lightgbms_logits(table, sample_of, label, style):
    rows = table(label, rows=600)
    # Many categories, so that some splits send a set of them each way.
    rows["shop"] = [f"shop {int(size * 8)}" for size in rows.pop("size (cm)")]
    rows[["noise", "more noise"]] = np.random.default_rng(0).normal(size=(len(rows), 2))
    sample = sample_of(rows, label, folds=2)
    trees = BoostedTrees(rounds=25, least_rows=3, learning_rate=0.2, **style)
    assert (sample.feature("levels") == 0).any(), "the table has gaps"
    models = [trees.build(context(sample, fold)) for fold in (0, 1)]
    assert models[0].forest.routes.any()
    inputs = [sample.feature(each.name) for each in models[0].inputs]
    assert len(inputs) == 1 + bool(trees.paired)

    scores = []
    for fold, model in enumerate(models):
        pairs = trees.choose_pairs(own := context(sample, fold))
        booster = trees.boost(own, 0, pairs)
        scores.append(booster.predict(tree_codes(inputs, pairs, np), raw_score=True))
        np.testing.assert_allclose(model(inputs), trees.predict(model, inputs), atol=1e-5)
    merged = trees.merge(models, context(sample, 0))
    expected = np.mean(scores, axis=0).reshape(len(rows), -1)
    np.testing.assert_allclose(merged(inputs), expected, atol=1e-5)


def test_pairs_find_a_diagonal_among_other_numbers(sample_of):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 6)), columns=list("abcdef"))
    sample = sample_of(rows.assign(y=rows.b > rows.e), "y", folds=2)
    held_out, losses = sample.folds[0].held_out, []
    for paired in (0, 2):
        trees = BoostedTrees(rounds=30, learning_rate=0.3, column_share=1, paired=paired)
        model = trees.build(context(sample, 0))
        inputs = [sample.feature(each.name)[held_out] for each in model.inputs]
        losses.append(sample.mean_loss(trees.predict(model, inputs), held_out))
    assert not len(model.forest.routes)
    np.testing.assert_allclose(model(inputs), trees.predict(model, inputs), atol=1e-5)
    assert set(model.forest.pairs[:, :2].ravel()) == {1, 4}
    assert losses[1] < 0.7 * losses[0]


def test_folds_of_trees_grow_side_by_side(table, tmp_path):
    both = threading.Barrier(2, timeout=60)

    class Waiting(BoostedTrees):
        def boost(self, *arguments):
            both.wait()
            return super().boost(*arguments)

    class Once(adanet.Generator):
        def generate(self, state):
            return [Waiting(rounds=5)]

    estimator = adanet.Estimator(tmp_path, generator=Once(), quiet=True)
    estimator.train(table(), "answer", max_iterations=1, folds=2, workers=2)
    assert len(estimator.run.iterations[0].candidates[0].fold_losses) == 2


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
