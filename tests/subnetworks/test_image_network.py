import keras
import numpy as np
import pytest

import adanet_keras as adanet
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.image import generator, layers
from adanet_keras.subnetworks.image.network import ImageNetwork


@pytest.fixture(scope="module")
def pictures(sample_of):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 28, 20, 3), np.uint8)
    return sample_of(pixels, np.arange(12) % 3)


def filters(model):
    kinds = (layers.NormalisedConvolution, keras.layers.Conv2D)
    return [layer.filters for layer in model.layers if isinstance(layer, kinds)]


def test_the_member_computes_what_the_network_did(pictures, monkeypatch):
    monkeypatch.setattr(layers, "training_dtype", lambda: "float32")
    network = ImageNetwork(width=4, stem=True, skips=True, blocks=1)
    context = adanet.BuildContext(pictures, pictures.folds[0], 0)
    model, pixels = network.build(context), pictures.feature("image")
    model([pixels], training=True)
    member = network.merge([model], context)
    assert filters(member) == [2, 4, 4, 8, 8, 8, 8, 16, 16]
    np.testing.assert_allclose(member([pixels])[-1], model([pixels])[-1], atol=1e-3)


def test_each_size_costs_more_than_the_last(pictures):
    costs = [size.count_operations(pictures) for size in generator._SIZES]
    assert (np.diff(costs) > 0).all()


def test_stored_settings_give_their_own_design(pictures):
    report = CandidateReport("t2_resnet_1x32", {"space": "image", "width": 32, "blocks": 1})
    network = generator.ImageGenerator().restore(report)
    model = network.build(adanet.BuildContext(pictures, pictures.folds[0], 0))
    assert (network.name, filters(model)) == ("resnet_1x32", [32, 64, 64, 64, 128])
