"""The contract that every head keeps, and each head's own values."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from adanet_keras.errors import InputError
from adanet_keras.heads import Binary, Head, MultiClass, MultiHead, MultiLabel, Regression

MIXED = MultiHead([MultiClass(3), Regression(2), Binary(), MultiClass(2)], [1, 0.5, 2, 3])
HEADS = [Binary(), MultiClass(4), Regression(), Regression(3), MultiLabel(3), MIXED]
every_head = pytest.mark.parametrize("head", HEADS, ids=lambda head: f"{head.task}{head.outputs}")
seeds = st.integers(0, 2**32 - 1)


def sample(head, seed=0, rows=60):
    rng = np.random.default_rng(seed)
    labels = [
        rng.normal(size=rows)
        if part.task == "regression"
        else rng.permutation(rows) % max(2, part.outputs)
        for part, _ in head.parts()
    ]
    logits = rng.normal(size=(rows, head.outputs)).round(1)  # Rounded, so that scores tie.
    return logits, np.stack(labels, 1).astype(float), rng.uniform(0.1, 2, rows)


def hessians(derivatives):
    diagonal = tf.linalg.diag(derivatives.diagonal)
    factors = derivatives.factors
    return diagonal if factors is None else diagonal - tf.matmul(factors, factors, True)


@every_head
@given(seed=seeds)
def test_closed_form_derivatives_match_autodiff(head, seed):
    logits, labels, _ = map(tf.constant, sample(head, seed, rows=8))
    closed, automatic = head.derivatives(logits, labels), Head.derivatives(head, logits, labels)
    np.testing.assert_allclose(closed.gradient, automatic.gradient, atol=1e-12)
    np.testing.assert_allclose(hessians(closed), hessians(automatic), atol=1e-12)


@every_head
@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_loss_is_one_finite_number_a_row_in_the_logits_dtype(head, dtype):
    logits, labels, _ = sample(head)
    loss = head.loss(tf.constant(1e4 * logits, dtype), tf.constant(labels, tf.float32))
    assert (loss.shape, loss.dtype) == ((60,), dtype)
    assert np.isfinite(loss).all()
    assert np.isfinite(list(head.metrics(1e30 * logits, labels).values())).all()


@every_head
def test_prior_is_the_best_constant(head):
    _, labels, weights = sample(head)
    logits = tf.constant(np.tile(head.prior(labels, weights), (60, 1)))
    gradient = head.derivatives(logits, tf.constant(labels)).gradient
    np.testing.assert_allclose(weights @ gradient.numpy(), 0, atol=1e-10)
    assert np.isfinite(head.prior(np.zeros_like(labels))).all()


@every_head
def test_link_survives_saving_as_stock_keras(head, tmp_path):
    logits = sample(head)[0].astype("float32")
    inputs = keras.Input((head.outputs,))
    model = keras.Model(inputs, head.link(keras.layers.Identity()(inputs)))
    model.save(tmp_path / "link.keras")
    loaded = keras.saving.load_model(tmp_path / "link.keras")
    assert "adanet" not in model.to_json()
    np.testing.assert_allclose(loaded(logits), head.link(logits), rtol=1e-6)


@every_head
def test_parts_tile_the_logits_with_one_label_each(head):
    parts = head.parts()
    assert [part.label_width for part, _ in parts] == [1] * head.label_width
    columns = [np.arange(head.outputs)[own] for _, own in parts]
    assert [len(own) for own in columns] == [part.outputs for part, _ in parts]
    assert np.concatenate(columns).tolist() == list(range(head.outputs))


@given(seed=seeds, head=st.sampled_from([Binary(), MultiClass(4)]))
def test_classification_metrics_match_scikit_learn(head, seed):
    logits, labels, weights = sample(head, seed)
    probabilities, truth = np.asarray(head.link(logits)), labels[:, 0]
    expected = {
        "log_loss": reference.log_loss(truth, probabilities, sample_weight=weights),
        "accuracy": reference.accuracy_score(truth, probabilities.argmax(1), sample_weight=weights),
    }
    if head == Binary():
        expected["auc"] = reference.roc_auc_score(truth, logits, sample_weight=weights)
    assert head.metrics(logits, labels, weights) == pytest.approx(expected)
    loss = head.loss(tf.constant(logits), labels)
    assert np.average(loss, weights=weights) == pytest.approx(expected["log_loss"])


@given(seed=seeds, outputs=st.integers(1, 3))
def test_regression_metrics_match_scikit_learn(seed, outputs):
    logits, labels, weights = sample(Regression(outputs), seed)
    assert Regression(outputs).metrics(logits, labels, weights) == pytest.approx(
        {
            "rmse": reference.mean_squared_error(labels, logits, sample_weight=weights) ** 0.5,
            "mae": reference.mean_absolute_error(labels, logits, sample_weight=weights),
            "r2": reference.r2_score(labels, logits, sample_weight=weights),
        }
    )


def test_constant_labels_have_finite_metrics():
    assert "auc" not in Binary().metrics([[1.0], [2.0]], [1, 1])
    assert "auc" not in Binary().metrics([[1.0], [2.0]], [1, 0], [1, 0])
    assert Regression().metrics(np.ones((7, 1)), [0.1] * 7)["r2"] == 0
    assert Regression().metrics([[0.1]] * 7, [0.1] * 7)["r2"] == 1


def test_multilabel_averages_auc_over_the_labels_that_have_one():
    metrics = MultiLabel(2).metrics([[1, 1], [-1, -1]], [[1, 1], [0, 1]])
    assert (metrics["auc"], metrics["accuracy"]) == (1, 0.75)


def test_multihead_weighs_losses_and_names_metrics_by_position():
    head = MultiHead([Binary(), Regression()], [2, 0.5])
    loss = head.loss(tf.constant([[0.0, 3.0]]), [[1.0, 1.0]])
    assert float(loss[0]) == pytest.approx(np.log(4) + 2)
    assert head.metrics([[0, 3]], [[1, 1]])["1/rmse"] == 2
    assert len({head, MultiHead((Binary(), Regression()), (2.0, 0.5))}) == 1


def test_multiclass_takes_its_width_from_the_logits():
    assert MultiClass().sized(3) == MultiClass(3)
    assert MultiClass().metrics(np.zeros((1, 3)), [2])["log_loss"] == pytest.approx(np.log(3))


def test_replacing_a_loss_drops_the_parents_closed_forms():
    class Costly(Binary):
        def loss(self, logits, labels):
            return super().loss(logits, labels) * (1 + 2 * labels[:, 0])

    assert Costly().derivatives(tf.zeros((1, 1)), tf.ones((1, 1))).gradient[0, 0] == -1.5
    assert Costly().prior([0, 1]) == pytest.approx([np.log(3)], abs=1e-3)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: MultiClass(1), "at least 2"),
        (lambda: MultiClass().outputs, "needs `classes`"),
        (lambda: Regression(0), "at least 1"),
        (lambda: MultiLabel(2.5), "integer"),
        (lambda: MultiHead([]), "one or more"),
        (lambda: MultiHead([Binary]), "one or more"),
        (lambda: MultiHead([Binary()], [1, 2]), "shape"),
        (lambda: MultiHead([Binary()], [0]), "positive"),
        (lambda: Binary().metrics([0.0], [1]), "rows, outputs"),
        (lambda: Binary().metrics([[0.0]], [1, 0]), "2 rows"),
        (lambda: Binary().metrics([[np.nan]], [1]), "finite"),
        (lambda: Binary().prior([]), "at least one row"),
        (lambda: MIXED.prior([[3, 0, 0, 0, 0]]), "from 0 to 2"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
