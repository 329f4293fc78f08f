"""Layers that only train must equal the stock layers that replace them."""

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adanet_keras.subnetworks.image import layers
from adanet_keras.subnetworks.text.bag import Bag


@pytest.mark.parametrize("dtype", sorted({"float32", layers.training_dtype()}))
@pytest.mark.parametrize(("pool", "stride"), [(False, 1), (True, 1), (True, 2)])
def test_normalisation_folds_into_the_kernel(monkeypatch, dtype, pool, stride):
    monkeypatch.setattr(layers, "training_dtype", lambda: dtype)
    random = np.random.default_rng(0)
    x = random.normal(1, 2, (16, 9, 7, 3)).astype(np.float32)
    layer = layers.NormalisedConvolution(4, pool, stride)
    assert layer(keras.Input(x.shape[1:])).shape[1:] == layer(x).shape[1:]
    layer.offset.assign(random.normal(size=4))
    for _ in range(2):
        trained = np.float32(layer(x, training=True))
    np.testing.assert_allclose(layer.stock(x), trained, atol=0.08)
    np.testing.assert_allclose(
        layer.stock(x), np.float32(layer(x)), atol=1e-4 if dtype == "float32" else 0.08
    )


@settings(max_examples=8)
@given(st.sampled_from([0.0, 0.2]), st.booleans(), st.integers(0, 100))
def test_augmentation_only_shifts_and_mirrors_and_only_in_training(shift, mirror, seed):
    pixels = np.zeros((400, 10, 10, 1), np.uint8)
    pixels[:, 4, 3] = 255
    layer = layers.Augmentation(shift, mirror, seed)
    np.testing.assert_array_equal(layer(pixels), pixels)
    images, rows, columns, _ = np.nonzero(layer(pixels, training=True))
    moves = range(-2, 3) if shift else [0]
    np.testing.assert_array_equal(images, np.arange(400))
    assert set(rows) == {4 + move for move in moves}
    assert set(columns) == {x + move for move in moves for x in (3, 6)[: 1 + mirror]}


@settings(max_examples=8)
@given(st.integers(0, 100), st.integers(1, 12))
def test_a_bag_is_a_weighted_sum_that_ignores_padding_and_high_ids(seed, terms):
    random = np.random.default_rng(seed)
    ids, weights = random.integers(0, 10, (5, 6), np.int32), random.random((5, 6), np.float32)
    bag = Bag(terms, 3, 0.5, 1.0, seed)
    table = np.vstack([np.zeros(3), bag.embeddings.numpy()[1:], np.zeros((10, 3))])
    expected = np.einsum("rp,rpu->ru", weights, table[ids])
    np.testing.assert_allclose(bag(ids, weights), expected, atol=1e-5)
    np.testing.assert_allclose(bag.stock(ids, weights), expected, atol=1e-5)
