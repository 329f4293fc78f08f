import json
import shutil

import keras
import numpy as np
import pandas as pd
import pytest

import adanet_keras as adanet

LABELS = ("answer", "grade", "amount")


def raw_columns(frame):
    return {
        "size (cm)": frame["size (cm)"].to_numpy(),
        "colour": frame["colour"].to_numpy(object),
        "day": frame["day"].to_numpy("datetime64[s]").astype(np.int64),
        "gappy": frame["gappy"].to_numpy(),
    }


@pytest.mark.parametrize(
    ("label", "metric", "least"),
    [("answer", "accuracy", 0.88), ("grade", "accuracy", 0.75), ("amount", "r2", 0.9)],
)
def test_learns_each_task(trained, table, label, metric, least):
    assert trained(label).evaluate(table(label, seed=1))[metric] > least


def test_labels_come_back_as_they_came(trained, table):
    assert set(trained("answer").predict(table(seed=1))) == {"yes", "no"}
    grades = trained("grade").predict(table(seed=1))
    assert grades.dtype.kind == "i" and set(grades) == {0, 10, 20}


def test_scores_agree_with_predictions(trained, table):
    test = table("amount", seed=1)
    errors = trained("amount").predict(test) - test["amount"]
    scores = trained("amount").evaluate(test)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert list(scores) == ["rmse", "mae", "r2"]

    test = table("grade", seed=1)
    chosen = trained("grade").predict_proba(test)[np.arange(len(test)), test["grade"] // 10]
    expected = -np.log(chosen).mean()
    assert trained("grade").evaluate(test)["log_loss"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("label", LABELS)
def test_a_moved_run_loads_and_predicts_the_same(trained, table, tmp_path, label):
    moved = shutil.copytree(trained(label).model_dir, tmp_path / "else where")
    loaded, rows = adanet.Estimator.load(moved), table(label, seed=1)
    assert loaded.evaluate(rows) == trained(label).evaluate(rows)
    assert loaded.summary() == trained(label).summary()


@pytest.mark.filterwarnings("ignore:When providing")
def test_model_takes_raw_columns_and_is_stock_keras(trained, table, tmp_path):
    estimator, rows = trained("answer"), table(seed=1)
    estimator.model.save(tmp_path / "model.keras")
    assert "adanet_keras" not in estimator.model.to_json()
    model = keras.saving.load_model(tmp_path / "model.keras")
    expected = estimator.predict_proba(rows)
    np.testing.assert_allclose(model(raw_columns(rows)), expected, atol=1e-5)
    np.testing.assert_allclose(model.predict(raw_columns(rows), verbose=0), expected, atol=1e-4)


def test_model_is_the_weighted_sum_of_its_members(trained, table):
    estimator, columns = trained("answer"), raw_columns(table(seed=1))
    summary = estimator.summary()
    logits = summary["bias"] + sum(
        member["weight"] * estimator.ensemble.member_model(member["name"])(columns).numpy()
        for member in summary["members"]
    )
    np.testing.assert_allclose(
        estimator.model(columns)[:, 1:], 1 / (1 + np.exp(-logits)), atol=1e-5
    )


def test_columns_are_matched_by_name(trained, table):
    rows = table(seed=1)
    changed = rows[rows.columns[::-1]].drop(columns="answer").assign(extra=1)
    estimator = trained("answer")
    np.testing.assert_array_equal(estimator.predict_proba(changed), estimator.predict_proba(rows))
    with pytest.raises(adanet.InputError, match="colour"):
        estimator.predict(rows.drop(columns="colour"))


@pytest.mark.filterwarnings("ignore")
def test_values_unlike_any_in_training_give_sane_predictions(trained):
    rows = pd.DataFrame(
        {
            "size (cm)": [1e300, -1e300, np.nan],
            "colour": ["mauve", None, "red"],
            "day": pd.to_datetime(["1900-01-01", None, "2200-01-01"]),
            "gappy": [np.inf, np.nan, 0],
        }
    )
    assert np.all(np.abs(trained("amount").predict(rows) - 1000) < 2000)


@pytest.mark.parametrize("label", LABELS)
def test_summary_has_the_fixed_fields_and_f_never_rises(trained, label):
    summary = trained(label).summary()
    json.dumps(summary, allow_nan=False)
    assert all(m["weight"] > 0 and m["parameters"] and m["complexity"] for m in summary["members"])
    objectives = [iteration["objective"] for iteration in summary["iterations"]]
    assert objectives == sorted(objectives, reverse=True)
    candidate = summary["iterations"][0]["candidates"][0]
    assert candidate["objective"] == pytest.approx(candidate["loss"] + candidate["penalty"])
    assert candidate["steps"] > 0 and candidate["parameters"] > 0


def test_rows_without_weight_teach_nothing(table, tmp_path):
    honest, liars = table(), table(rows=480, seed=2)
    liars["answer"] = liars["answer"].map({"yes": "no", "no": "yes"})
    weights = np.r_[np.full(len(honest), 1000.0), np.zeros(len(liars))]
    estimator = adanet.Estimator(tmp_path, max_iterations=1, folds=1, quiet=True)
    estimator.train(pd.concat([honest, liars]), "answer", sample_weight=weights)
    assert estimator.evaluate(table(seed=1))["accuracy"] > 0.8


def test_several_labels_of_different_kinds(table, tmp_path):
    def rows(seed):
        return table(seed=seed).assign(amount=table("amount", seed=seed)["amount"])

    metrics = [keras.metrics.MeanSquaredError(name="squared")]
    estimator = adanet.Estimator(tmp_path, metrics=metrics, max_iterations=1, folds=1, quiet=True)
    scores = estimator.train(rows(0), ["answer", "amount"]).evaluate(rows(1))
    assert scores["answer/accuracy"] > 0.8 and scores["amount/r2"] > 0.7
    assert scores["amount/squared"] == pytest.approx(scores["amount/rmse"] ** 2, rel=1e-3)
    assert list(estimator.predict(rows(1))) == ["answer", "amount"]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda rows: rows.drop(columns="answer"), {}, "answer"),
        (lambda rows: rows.assign(answer="yes"), {}, "yes"),
        (lambda rows: rows[:0], {}, "row"),
        (lambda rows: rows, {"time_limit": -1}, "time_limit"),
        (lambda rows: rows, {"timelimit": 1}, "timelimit"),
        (lambda rows: rows, {"seed": 0.5}, "seed"),
        (lambda rows: rows, {"strategy": "most"}, "strategy"),
        (lambda rows: rows, {"select_by": "rmse", "folds": 1}, "select_by"),
    ],
)
def test_bad_input_is_named_and_leaves_no_directory(table, tmp_path, change, options, cause):
    with pytest.raises(adanet.InputError, match=cause):
        adanet.Estimator(tmp_path / "run").train(change(table()), "answer", **options)
    assert not (tmp_path / "run").exists()
