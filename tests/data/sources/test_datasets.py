import numpy as np
import pytest
import tensorflow as tf

from adanet_keras.errors import InputError

X = np.random.default_rng(0).normal(size=(300, 4))
Y = np.arange(300) % 3


def slices(*parts):
    return tf.data.Dataset.from_tensor_slices(parts if len(parts) > 1 else parts[0])


@pytest.mark.parametrize(
    "shape",
    [
        lambda dataset: dataset,
        lambda dataset: dataset.batch(64),
        lambda dataset: dataset.batch(4, drop_remainder=True),
        lambda dataset: dataset.batch(7).rebatch(5).unbatch(),
        lambda dataset: lambda: dataset.batch(8),
    ],
)
def test_a_finite_dataset_is_used_whole(shape, train, read):
    data = train(shape(slices(X, Y)), None)
    assert data.examples.fingerprint() == train(X, Y).examples.fingerprint()
    assert read(shape(slices(X)), data).fingerprint() == read(X, data).fingerprint()


def test_an_endless_dataset_gives_each_example_once(train, read):
    data = train(slices(X, Y).repeat().batch(32), None, max_examples=1000)
    assert data.examples.fingerprint() == train(X, Y).examples.fingerprint()
    assert "300 are distinct" in data.notes[0]
    with pytest.raises(InputError, match="must end"):
        read(slices(X).repeat(), data)


def test_repeats_in_an_endless_dataset_become_weights(train):
    dataset = slices([0.0, 0.0, 0.0, 1.0], [0, 0, 0, 1]).repeat()
    assert train(dataset, None, max_examples=40).examples.weights.tolist() == [1.5, 0.5]


def test_named_features_and_weights(train):
    features = {"n": X[:, 0], "word": np.array(["a", "é"] * 150), "deep": {"v": X}}
    data = train(slices(features, Y, Y + 1.0).batch(50), None)
    kinds = {column.name: column.kind for column in data.schema.columns}
    assert kinds == {"n": "number", "word": "category", "deep.v": "tensor"}
    assert np.asarray(data.examples.features["word"])[1] == "é" and data.examples.weights[2] == 3
    assert len(train(slices({**features, "y": Y})).examples) == 300
    assert len(train(slices((X, X[:, 0]), Y), None).schema.columns) == 2
