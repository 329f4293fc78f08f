import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from adanet_keras.adamax.backend import Backend
from adanet_keras.adamax.rule import Gradient, State, Step
from adanet_keras.adamax.tf_backend import TensorFlowBackend

RATES = st.floats(0, 0.999)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
@given(RATES, RATES, st.none() | RATES, st.integers(-12, 12), st.integers(0, 99))
def test_the_fused_kernel_follows_the_rule(dtype, tolerance, beta_1, beta_2, decay, power, seed):
    scalars = (0.1, beta_1, beta_2, 1e-7, beta_1**3, decay)
    step = Step(*(None if s is None else tf.constant(s, dtype) for s in scalars))
    x, m, g = np.random.default_rng(seed).normal(size=(3, 5)) * [[1], [10.0**power], [10.0**power]]
    results = []
    for backend in (Backend(), TensorFlowBackend()):
        weight, momentum, norm = (keras.Variable(v, dtype=dtype) for v in (x, m, np.abs(m)))
        state = State(weight, dtype, momentum=momentum, norm=norm)
        backend.update(Gradient(weight, state, tf.constant(g, dtype)), step)
        results.append([weight.numpy(), momentum.numpy() / 10.0**power, norm.numpy() / 10.0**power])
    assert_allclose(*results, rtol=tolerance, atol=tolerance)
