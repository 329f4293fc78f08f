import numpy as np
import pytest

import adanet_keras as adanet

SMALL = adanet.Recipe(steps=60, batch_size=32, learning_rate=0.03)


def test_it_deepens_where_depth_helps_and_links_nothing(tmp_path):
    x = np.random.default_rng(0).normal(size=(400, 2))
    generator = adanet.SimpleDNN(16, first_depth=0, recipe=SMALL)
    estimator = adanet.Estimator(tmp_path, generator=generator, max_iterations=2, quiet=True)
    iterations = estimator.train(x, x[:, 0] * x[:, 1] > 0).run.iterations
    names = [[report.name for report in iteration.candidates] for iteration in iterations]
    assert names == [["t1_linear", "t1_dnn_1x16"], ["t2_dnn_1x16", "t2_dnn_2x16"]]
    assert all(member.reads == ("numbers",) for member in estimator.ensemble.members)


def test_by_name_it_learns_a_regression_over_folds(table, tmp_path):
    estimator = adanet.Estimator(tmp_path, generator="simple_dnn", layer_size=16, folds=2)
    estimator.train(table("amount"), "amount", max_iterations=1, quiet=True)
    assert estimator.evaluate(table("amount", seed=1))["r2"] > 0.9


def dense_values(sample):
    context = adanet.BuildContext(sample, sample.folds[0], 0)
    model = context.model(adanet.dense_input(context))
    return np.asarray(model([sample.feature(each.name) for each in model.inputs]))


def test_the_dense_input_is_numbers_then_one_hot_codes_then_arrays(sample_of):
    random = np.random.default_rng(0)
    rows = {
        "number": random.normal(size=30),
        "colour": np.resize(["red", "green", "blue"], 30),
        "series": random.normal(size=(30, 2, 2)),
        "label": np.arange(30) % 2,
    }
    sample = sample_of(rows, "label")
    values = dense_values(sample)
    np.testing.assert_array_equal(values[:, :1], sample.feature("numbers"))
    np.testing.assert_array_equal(values[:, 1:4] @ values[:3, 1:4].T, np.tile(np.eye(3), (10, 1)))
    np.testing.assert_allclose(values[:, 4:], rows["series"].reshape(30, 4), rtol=1e-6)


def test_text_is_refused_not_dropped(sample_of):
    notes = [f"these are the words of sentence number {i}" for i in range(30)]
    with pytest.raises(adanet.InputError, match="the text 'note'"):
        dense_values(sample_of({"note": notes, "x": np.arange(30.0), "y": [0, 1] * 15}, "y"))
