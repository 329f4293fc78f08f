"""The default search on each kind of column, and on all of them together."""

import json
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import adanet_keras as adanet
from adanet_keras.subnetworks.image import generator
from adanet_keras.subnetworks.image.backbone import Backbone

FILLER = ["the", "one", "we", "saw", "was", "quite", "so", "very", "it", "and", "then", "there"]


def sentences(flags, random):
    return [
        " ".join(random.permutation([*random.choice(FILLER, 7), "GRÖSSER" if flag else "kleiner"]))
        for flag in flags
    ]


def images(flags, random):
    """Bright on the left or on the right."""
    pixels = random.integers(0, 100, (len(flags), 8, 10, 1), np.uint8)
    pixels[flags, :, :3] += 150
    pixels[~flags, :, -3:] += 150
    return pixels


def train(path, data, label, **options):
    return adanet.Estimator(path / "run", quiet=True).train(data, label, **options)


def assert_stock(estimator):
    for path in estimator.model_dir.glob("members/*.keras"):
        config = zipfile.ZipFile(path).read("config.json").decode()
        assert "adanet_keras" not in config and "Dropout" not in config


@pytest.fixture(autouse=True)
def short_image_training(monkeypatch):
    monkeypatch.setattr(generator, "_enough_epochs", lambda sample: 12)
    monkeypatch.setattr(generator, "_GROWTH", 3)


@pytest.mark.parametrize(("limit", "workers"), [(100, 1), (100, 2), (None, 2)])
def test_the_image_opening_keeps_to_a_share_of_any_time_limit(limit, workers, sample_of):
    random = np.random.default_rng(0)
    flags = random.random(200) < 0.5
    state = adanet.SearchState(sample_of(images(flags, random), flags), (), limit, workers, random)
    seconds = [trial.recipe.seconds for trial in generator.ImageGenerator().generate(state)]
    if limit:
        assert len(seconds) == 4 and 0.1 * limit < sum(seconds) / workers < 0.2 * limit
    else:
        assert seconds == [None] * 4


def test_mirroring_is_dropped_where_it_hurts_and_the_network_grows(tmp_path):
    random = np.random.default_rng(0)
    flags = random.random(200) < 0.5
    estimator = train(tmp_path, images(flags, random), flags, max_iterations=2)
    opening, second = (iteration.candidates for iteration in estimator.run.iterations)
    assert sum(report.settings["mirror"] for report in opening) == 2
    assert not any(report.settings["mirror"] for report in second)
    assert min(r.parameters for r in second) > max(r.parameters for r in opening)
    assert_stock(estimator)
    larger = images(flags, random).repeat(3, axis=1).repeat(2, axis=2)
    (name,) = estimator.model.input
    probabilities = np.asarray(estimator.model({name: larger}))
    assert np.mean((probabilities[:, 1] > 0.5) == flags) > 0.95


def test_text_trains_every_design_and_reloads(tmp_path):
    random = np.random.default_rng(0)
    flags = random.random(300) < 0.5
    frame = pd.DataFrame({"note": sentences(flags, random), "big": flags})
    estimator = train(tmp_path, frame[:200], "big", max_iterations=2, folds=2, force_grow=True)
    designs = {r.settings["design"] for i in estimator.run.iterations for r in i.candidates}
    assert designs == {"linear", "bag", "convolution"}
    assert_stock(estimator)
    lowered = frame[200:].assign(note=frame.note[200:].str.lower())
    assert adanet.Estimator.load(estimator.model_dir).evaluate(lowered)["accuracy"] > 0.97


def test_columns_of_every_kind_are_used_together(tmp_path):
    def make(rows, seed):
        random = np.random.default_rng(seed)
        flags = random.random((4, rows)) < 0.5
        data = {
            "note": np.array(sentences(flags[0], random), object),
            "photo": images(flags[1], random),
            "size": flags[2] + random.normal(0, 0.1, rows),
            "series": flags[3][:, None, None] + random.normal(0, 0.3, (rows, 6, 2)),
            "colour": random.choice(["red", "green"], rows),
        }
        return data, flags.sum(axis=0) + random.normal(0, 0.05, rows)

    estimator = train(tmp_path, *make(400, 0), max_iterations=2)
    kinds = {column.kind for column in estimator.schema.columns}
    assert kinds == {"text", "image", "number", "tensor", "category"}
    spaces = [i.candidates[0].settings.get("space") for i in estimator.run.iterations]
    assert spaces == ["joint", None]
    assert_stock(estimator)
    # Leaving out any one column would cost a quarter of the variance.
    assert adanet.Estimator.load(estimator.model_dir).evaluate(*make(200, 1))["r2"] > 0.85


def test_sequences_train_on_their_own(tmp_path):
    random = np.random.default_rng(0)
    flags = random.random(500) < 0.5
    series = random.normal(0, 1, (500, 30, 2))
    series[np.flatnonzero(flags), random.integers(0, 30, flags.sum()), 0] -= 8
    series += 1000
    estimator = train(tmp_path, series[:400], flags[:400], max_iterations=1, folds=1)
    assert any("sequence" in member.name for member in estimator.run.members)
    assert estimator.evaluate(series[400:], flags[400:])["accuracy"] > 0.9


COUNTED = []


@keras.saving.register_keras_serializable("tests")
class Counter(keras.layers.Layer):
    """Counts the rows that pass through any instance."""

    def call(self, inputs):
        count = tf.numpy_function(lambda x: COUNTED.append(len(x)) or 0, [inputs], tf.int64)
        return inputs + tf.cast(tf.reshape(count, ()), inputs.dtype)

    def compute_output_shape(self, input_shape):
        return input_shape


def make_backbone(seed=0):
    start = keras.initializers.GlorotUniform(seed)
    layers = [Counter(), keras.layers.Flatten(), keras.layers.Dense(12, kernel_initializer=start)]
    return keras.Sequential([keras.Input((6, 6, 3)), *layers])


def test_a_backbone_runs_once_a_row_and_stays_frozen(tmp_path):
    random = np.random.default_rng(0)
    flags = random.random(150) < 0.5
    pixels, backbone, path = images(flags, random), make_backbone(), tmp_path / "backbone.keras"
    backbone.save(path)
    options = {"backbone": str(path), "folds": 2, "force_grow": True}
    COUNTED.clear()
    estimator = train(tmp_path, pixels, flags, max_iterations=2, **options)
    assert sum(COUNTED) == 150
    first, second = estimator.ensemble.members
    assert second.reads == (first.hidden[0],)
    for kept, given in zip(
        first.model.get_layer("backbone").weights, backbone.weights, strict=True
    ):
        np.testing.assert_array_equal(kept, given)

    resumed = train(tmp_path, pixels, flags, max_iterations=3, **options)
    assert len(resumed.run.members) == 3
    path.unlink()
    COUNTED.clear()
    assert adanet.Estimator.load(tmp_path / "run").evaluate(pixels, flags)["accuracy"] > 0.95
    assert sum(COUNTED) == 150


def test_a_backbone_is_known_by_its_weights():
    one, same, other = (repr(Backbone(make_backbone(seed))) for seed in (0, 0, 1))
    assert one == same != other


def test_an_unusable_backbone_is_explained(tmp_path, table):
    (tmp_path / "broken.keras").write_text(json.dumps("no model"))
    make_backbone().save(tmp_path / "good.keras")
    flat = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    for given in (tmp_path / "missing.keras", tmp_path / "broken.keras", flat, keras.Sequential()):
        with pytest.raises(adanet.InputError, match="backbone must be"):
            Backbone(given)
    with pytest.raises(adanet.InputError, match="column of kind image"):
        train(tmp_path, table(), "answer", backbone=str(tmp_path / "good.keras"))
