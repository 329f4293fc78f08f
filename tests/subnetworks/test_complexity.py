import math
from dataclasses import replace

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import adanet_keras as adanet
from adanet_keras.subnetworks import Member
from adanet_keras.subnetworks.complexity import MEASURES
from adanet_keras.subnetworks.dense import DenseNetwork

ROWS = 30  # Of 40, which train.


@pytest.fixture(scope="module")
def sample(sample_of):
    values = np.resize([[4.0, 0.0], [-1.0, 2.0], [1.0, 1.0]], (40, 2))
    return sample_of({"x": values, "y": np.arange(40) % 2}, "y")


def built(sample, layers, value, **settings):
    """A network of width 3 whose kernels all hold `value`, with no biases."""
    builder = DenseNetwork(layers, 3, adanet.Recipe(), **settings)
    context = adanet.BuildContext(sample, sample.folds[0], 0)
    model = builder.build(context)
    model.set_weights([np.full(w.shape, value * (w.ndim == 2)) for w in model.get_weights()])
    return builder, model, context


def test_depth(sample):
    assert [MEASURES["depth"](*built(sample, n, 1)) for n in (0, 1, 4)] == [0, 1, 2]


def test_sd_is_that_of_the_last_hidden_layer_on_training_rows(sample):
    builder, model, context = built(sample, 2, 0.5)
    expected = np.std(0.75 * context.values("tensor_0").sum(1))
    assert MEASURES["sd"](builder, model, context) == pytest.approx(expected, rel=1e-5)


@settings(max_examples=8)
@given(st.floats(0.1, 3), st.sampled_from([1, 2, 3]))
def test_rademacher_follows_the_formula(sample, value, p):
    norms = [value * inputs ** (1 / p) for inputs in (2, 3)]
    expected = 4 * (2 * norms[0]) * (2 * norms[1]) * (3 * 4) ** (1 - 1 / p)
    expected *= math.sqrt(math.log(2 * 3) / (2 * ROWS))
    network = built(sample, 2, value)
    assert adanet.Rademacher(p, last_layer=True)(*network) == pytest.approx(expected, rel=1e-5)
    through_logits = expected * 2 * norms[1] * 4 ** (1 - 1 / p)
    assert adanet.Rademacher(p)(*network) == pytest.approx(through_logits, rel=1e-5)


def test_rademacher_counts_the_frozen_layers_that_a_candidate_reads(sample):
    def bound(frozen_value):
        member = Member("t1_a", built(sample, 1, frozen_value)[1], 1.0, np.zeros((10, 1)))
        grown = replace(sample, members={"t1_a": member}, features=dict(sample.features))
        return adanet.Rademacher()(*built(grown, 2, 1, links="all"))

    assert bound(5) == pytest.approx(5 * bound(1)) == pytest.approx(5 * bound(0.1))


def test_rademacher_refuses_what_it_does_not_bound(sample):
    builder, _, context = built(sample, 1, 1)
    normed = keras.layers.LayerNormalization()(context.input("tensor_0"))
    with pytest.raises(adanet.InputError, match="Dense layers"):
        adanet.Rademacher()(builder, context.model(keras.layers.Dense(1)(normed)), context)
