import keras
import numpy as np
import pytest
from keras import layers

import adanet_keras as adanet
from adanet_keras.subnetworks.endings import find_ending

QUICK = adanet.Recipe(steps=60, batch_size=32, learning_rate=0.03)


def search(folder, entries, *data, **options):
    options = {"max_iterations": 1, "quiet": True} | options
    return adanet.Estimator(folder, generator=adanet.Pool(entries, QUICK), **options).train(*data)


def linear(outputs):
    return keras.Sequential([layers.Dense(outputs)])


def softmax(classes):
    return keras.Sequential([layers.Dense(8, "relu"), layers.Dense(classes, "softmax")])


def functional(input_shape, outputs):
    inputs = keras.Input(input_shape)
    model = keras.Model(inputs, layers.Dense(outputs, "sigmoid")(layers.Dense(5, "relu")(inputs)))
    model.compile("sgd", "binary_crossentropy")
    return model


@keras.saving.register_keras_serializable("tests")
class Subclassed(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.dense = layers.Dense(1)

    def build(self, input_shape):
        self.dense.build(input_shape)

    def call(self, inputs):
        return keras.ops.sigmoid(self.dense(inputs))


class Unregistered(layers.Layer):
    def call(self, inputs):
        return inputs


def test_every_usual_way_to_write_a_model_learns(table, tmp_path):
    entries = [linear, softmax, functional, lambda: Subclassed()]
    estimator = search(tmp_path, entries, table(), "answer", ensembler="mean", strategy="all")
    reports = estimator.run.iterations[0].candidates
    assert [r.settings["ending"] for r in reports] == ["logits", "softmax", "sigmoid", "sigmoid"]
    assert all(report.fold_losses[0] < 0.5 for report in reports)
    assert [len(member.hidden) for member in estimator.ensemble.members] == [0, 1, 1, 0]
    assert [report.complexity for report in reports] == [0, 1, 1, 0]
    assert "adanet_keras" not in estimator.model.to_json()
    test = table(seed=1)
    assert adanet.Estimator.load(tmp_path).evaluate(test) == estimator.evaluate(test)


@pytest.mark.parametrize(
    ("last", "ending"),
    [
        (lambda: [layers.Dense(3), layers.Softmax()], "softmax"),
        (lambda: [keras.Sequential([layers.Dense(1, "sigmoid")]), layers.Flatten()], "sigmoid"),
        (lambda: [layers.Dense(1, "softplus")], "bounded"),
        (lambda: [layers.Dense(1, use_bias=False, kernel_initializer="zeros")], "logits"),
        (lambda: [layers.Dense(2), layers.BatchNormalization()], "logits"),
    ],
)
def test_endings_are_told_by_behaviour(last, ending):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(4, "relu"), *last()])
    model = keras.Model(model.inputs, model.outputs)
    assert find_ending(model, [np.random.default_rng(0).normal(size=(32, 4))]) == ending


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_a_trained_model_predicts_as_it_did_and_is_left_alone(tmp_path, task):
    random = np.random.default_rng(0)
    x, kernel = random.normal(50, 10, (200, 3)), random.normal(0, 0.1, (3, 3))
    kernel = kernel if task == "multiclass" else kernel[:, :1]
    dense = layers.Dense(kernel.shape[1], "softmax" if task == "multiclass" else None)
    model = keras.Sequential([keras.Input((3,)), dense], name="mine")
    model.set_weights([kernel, -50 * kernel.sum(0) + 7])
    own = model(x).numpy()
    y = own.argmax(1) if task == "multiclass" else own[:, 0]
    estimator = search(tmp_path, [adanet.Trained(model)], x, y, ensembler="mean", max_iterations=3)
    ours = estimator.predict_proba(x) if task == "multiclass" else estimator.predict(x)[:, None]
    np.testing.assert_allclose(ours, own, atol=1e-4)
    (iteration,) = estimator.run.iterations
    assert iteration.candidates[0].steps == 0
    assert model.name == "mine" and np.array_equal(model(x), own)


def test_a_positive_output_is_read_in_the_labels_units(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 2))
    entries = [lambda: keras.Sequential([layers.Dense(1, "exponential")])]
    options = {"ensembler": "mean", "iteration_steps": 400}
    estimator = search(tmp_path, entries, x, np.exp(x[:, 0] / 2), **options)
    assert estimator.evaluate(x, np.exp(x[:, 0] / 2))["r2"] > 0.9


def test_images_arrive_scaled_once_and_in_the_models_own_shape(tmp_path):
    def mean_pixel(*first):
        model = keras.Sequential([*first, layers.Flatten(), layers.Dense(1, use_bias=False)])
        model.build(model.input_shape if model.built else (None, 8, 8, 1))
        model.set_weights([np.full((64, 1), 1 / 64)])
        return model

    images = np.random.default_rng(0).integers(0, 256, (60, 8, 8, 1), np.uint8)
    untouched = adanet.Recipe(epochs=0)
    entries = [
        adanet.Trainable(lambda: mean_pixel(keras.Input((64,))), untouched),
        adanet.Trainable(lambda: mean_pixel(layers.Rescaling(1 / 255)), untouched),
        adanet.Trained(mean_pixel(), pixels=1),
    ]
    labels = np.arange(60) % 2
    estimator = search(tmp_path / "a", entries, images, labels, ensembler="mean", strategy="all")
    assert len(estimator.ensemble.members) == 3
    for member in estimator.ensemble.members:
        logits = keras.tree.flatten(member.model([images]))[0]
        np.testing.assert_allclose(logits[:, 0], images.mean((1, 2, 3)) / 255, rtol=1e-4)
    with pytest.raises(adanet.InputError, match="pixels=255"):
        search(tmp_path / "b", [adanet.Trained(mean_pixel())], images, labels)


def test_an_lstm_and_a_cnn_read_sequences(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 5, 2))
    entries = {
        "lstm": lambda n: keras.Sequential([layers.LSTM(4), layers.Dense(n)]),
        "cnn": lambda n: keras.Sequential([layers.Conv1D(4, 2), layers.Flatten(), layers.Dense(n)]),
    }
    estimator = search(tmp_path, entries, x, x[:, -1, 0] > 0, iteration_steps=200)
    assert all(report.fold_losses[0] < 0.4 for report in estimator.run.iterations[0].candidates)


def test_each_entry_has_its_own_optimizer_stopping_and_bag(table, tmp_path):
    def entry(**recipe):
        return adanet.Trainable(linear, adanet.Recipe(epochs=10, batch_size=16, **recipe))

    frozen = entry(optimizer=lambda: keras.optimizers.SGD(0.0), patience=1)
    estimator = search(tmp_path, [entry(), entry(bagging=0.5), frozen], table(), "answer")
    assert [report.steps for report in estimator.run.iterations[0].candidates] == [120, 60, 12]


def test_a_function_that_shares_its_layers_cannot_change_a_frozen_member(table, tmp_path):
    shared = linear(1)
    estimator = search(tmp_path, [lambda: shared], table(), "answer", force_grow=True)
    before = estimator.ensemble.members[0].model.get_weights()
    estimator.train(table(), "answer", max_iterations=2)
    first, second = (member.model.get_weights() for member in estimator.ensemble.members)
    assert np.array_equal(first[-2], before[-2]) and not np.array_equal(first[-2], second[-2])


@pytest.mark.filterwarnings("ignore:The object being serialized")
@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (lambda: keras.Sequential([Unregistered(), layers.Dense(1)]), "load again"),
        (lambda: keras.Sequential([layers.Lambda(lambda x: x), layers.Dense(1)]), "load again"),
        (lambda: linear(5), "1 output"),
        (lambda: keras.Sequential([keras.Input((99,)), layers.Dense(1)]), "shapes"),
        (lambda: keras.Sequential([layers.Embedding(9, 1), layers.Flatten()]), "whole numbers"),
        (lambda: layers.Dense(1), "must return a Keras model"),
        (lambda units, outputs: linear(outputs), "may require"),
        (linear(1), r"Trained\(model\)"),
        (adanet.Trained(functional((3,), 1)), "all kept as numbers"),
    ],
)
def test_a_model_that_cannot_be_a_member_is_refused_before_any_training(
    table, tmp_path, entry, cause
):
    def never():
        raise AssertionError("Training began.")

    with pytest.raises(adanet.InputError, match=cause):
        first = adanet.Trainable(linear, adanet.Recipe(optimizer=never))
        search(tmp_path / "run", [first, entry], table(), "answer")
    assert not (tmp_path / "run").exists()
