"""What holds under every backend. test_backend.py runs this file under JAX and PyTorch."""

import inspect

import keras
import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose, assert_array_equal

from adanet_keras import Adamax, InputError

SCHEDULE = keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
OPTIONS = [
    {"learning_rate": SCHEDULE, "weight_decay": 0.5},
    {"learning_rate": lambda: 0.05},
    {"clipnorm": 2.0},
    {"clipvalue": 0.5},
    {"global_clipnorm": 4.0},
    {"loss_scale_factor": 8.0, "clipvalue": 0.1},
    {"use_ema": True, "ema_momentum": 0.7, "ema_overwrite_frequency": 3},
    {"gradient_accumulation_steps": 3, "global_clipnorm": 2.0, "weight_decay": 0.5},
    {"gradient_accumulation_steps": 2, "learning_rate": SCHEDULE},
    {"gradient_accumulation_steps": 2, "use_ema": True, "ema_overwrite_frequency": 2},
]


def test_worked_example():
    x = keras.Variable(2.0)
    optimizer = Adamax(0.1, epsilon=1e-8)
    for expected in [(1.9, 0.4, 4.0), (1.8025341, 0.74, 3.996), (1.7076482, 1.0265068, 3.992004)]:
        optimizer.apply([2 * ops.stop_gradient(x.value)], [x])
        assert_allclose([v.numpy() for v in (x, *optimizer.variables[2:])], expected, rtol=1e-6)


def test_a_thousand_steps_follow_the_formulas_and_keras(train, problem, formulas):
    starts, steps = problem(1000)
    starts, steps = starts[:1], [step[:1] for step in steps]
    (ours,) = train(Adamax(0.01), starts, steps)
    assert_allclose(ours, formulas(starts[0], [g for (g,) in steps], 0.01), atol=1e-5)
    assert_allclose(ours, train(keras.optimizers.Adamax(0.01), starts, steps)[0], atol=1e-5)


@pytest.mark.parametrize("options", OPTIONS, ids="-".join)
def test_options_act_as_in_keras(options, train, problem):
    options = {"learning_rate": 0.1, **options}
    ours, stock = (train(cls(**options), *problem(10)) for cls in (Adamax, keras.optimizers.Adamax))
    for a, b in zip(ours, stock, strict=True):
        assert_allclose(a, b, atol=2e-6)


def test_arguments_and_defaults_are_those_of_keras():
    ours, stock = (
        [
            (p.name, p.default)
            for p in inspect.signature(cls).parameters.values()
            if p.name != "lazy"
        ]
        for cls in (Adamax, keras.optimizers.Adamax)
    )
    assert ours == stock
    stock_config = keras.optimizers.Adamax(name="a").get_config()
    assert Adamax(name="a").get_config() == {**stock_config, "lazy": False}


def test_config_round_trip():
    optimizer = Adamax(SCHEDULE, 0.8, 0.9, 1e-5, 0.1, clipnorm=2, use_ema=True, lazy=True)
    copy = keras.optimizers.deserialize(keras.optimizers.serialize(optimizer))
    assert type(copy) is Adamax
    assert copy.get_config() == optimizer.get_config()


def test_exclusions_from_weight_decay():
    variables = [keras.Variable([1.0], name=name) for name in ("kernel", "my_bias", "listed")]
    optimizer = Adamax(0.1, weight_decay=0.5)
    optimizer.exclude_from_weight_decay([variables[2], keras.Variable(0.0)], ["bias"])
    optimizer.apply([ops.zeros(1)] * 3, variables)
    assert_allclose([v.numpy()[0] for v in variables], [0.95, 1, 1])


def test_constraints_missing_gradients_and_empty_steps():
    bounded, idle = keras.Variable([0.01]), keras.Variable([1.0])
    bounded.constraint = keras.constraints.NonNeg()
    optimizer = Adamax(0.1, weight_decay=0.1)
    optimizer.apply([], [])
    with pytest.warns(UserWarning, match=idle.path):
        optimizer.apply_gradients([(ops.ones(1), bounded), (None, idle)])
    assert (bounded.numpy(), idle.numpy(), optimizer.iterations.numpy()) == (0, 1, 1)


def test_mistaken_calls_are_refused():
    x, optimizer = keras.Variable([1.0]), Adamax()
    with pytest.raises(InputError, match="build"):
        optimizer.apply([ops.ones(1)])
    with pytest.raises(InputError, match="No gradients"):
        optimizer.apply([None], [x])
    with pytest.raises(InputError, match="2 gradients and 1 variables"):
        optimizer.apply([ops.ones(1)] * 2)
    with pytest.raises(InputError, match="stranger"):
        optimizer.apply([ops.ones(1)], [keras.Variable([1.0], name="stranger")])


@pytest.mark.parametrize(("accumulation", "expected"), [(None, 3), (2, 5)])
def test_float8_scales_take_their_gradient(accumulation, expected):
    scale = keras.Variable([1.0])
    scale.overwrite_with_gradient = True
    optimizer = Adamax(gradient_accumulation_steps=accumulation, loss_scale_factor=4, clipvalue=1)
    for value in (5.0, 3.0):
        optimizer.apply([ops.array([value])], [scale])
    assert scale.numpy() == expected


def test_update_step_applies_the_bare_rule():
    x, optimizer = keras.Variable([2.0]), Adamax(weight_decay=1.0)
    optimizer.build([x])
    optimizer.update_step(ops.array([4.0]), x, 0.1)
    assert_allclose(x.numpy(), 1.9, rtol=1e-6)


def test_variable_beta_is_read_at_each_step():
    x, beta_2 = keras.Variable([0.0]), keras.Variable(0.9)
    optimizer = Adamax(beta_2=beta_2)
    optimizer.apply([ops.ones(1)], [x])
    beta_2.assign(0.5)
    optimizer.apply([ops.zeros(1)], [x])
    assert optimizer.variables[-1].numpy() == 0.5


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_sixteen_bit_variables_have_float32_state(dtype, train):
    optimizer = Adamax(0.25, use_ema=True, gradient_accumulation_steps=2, clipnorm=1e4)
    first, zero = (ops.cast(ops.array(g), dtype) for g in ([512.0, 0.0], [0.0, 0.0]))
    (x,) = train(optimizer, [[1.0, 1.0]], [[first]] * 2 + [[zero]] * 2, dtype)
    assert {v.dtype for v in optimizer.variables[1:]} == {"float32"}
    assert_allclose(x, [0.75 - 0.25 / 0.19 * 0.09 / 0.999, 1], atol=4e-3)
    assert_allclose(optimizer.variables[-1].numpy(), [512 * 0.999, 0], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_finalizing_installs_the_average(dtype):
    x, optimizer = keras.Variable([1.0], dtype=dtype), Adamax(0.25, use_ema=True, ema_momentum=0.5)
    for _ in range(2):
        optimizer.apply([ops.ones(1, dtype)], [x])
    optimizer.finalize_variable_values([x])
    assert_allclose(ops.convert_to_numpy(ops.cast(x, "float32")), 0.625, rtol=1e-6)


def test_float64_keeps_its_precision(train, problem, formulas):
    starts, steps = problem(200, "float64")
    ours = train(Adamax(2**-7), starts, steps, "float64")
    assert_allclose(ours[0], formulas(starts[0], [s[0] for s in steps], 2**-7), atol=1e-13, rtol=0)


@pytest.mark.parametrize(
    "options", [{"lazy": True}, {"learning_rate": SCHEDULE, "gradient_accumulation_steps": 3}]
)
def test_a_reloaded_fit_equals_an_unbroken_one(options, regressor, tmp_path):
    model, data = regressor(Adamax(weight_decay=0.1, **options))
    model.fit(**data)
    model.save(tmp_path / "model.keras")
    resumed = keras.models.load_model(tmp_path / "model.keras")
    resumed.fit(**data)
    unbroken, _ = regressor(Adamax(weight_decay=0.1, **options))
    unbroken.fit(**data, epochs=2)
    for a, b in zip(
        *([*m.weights, *m.optimizer.variables] for m in (resumed, unbroken)), strict=True
    ):
        assert_array_equal(a.numpy(), b.numpy())


def test_keras_state_loads_into_ours(regressor, tmp_path):
    stock, data = regressor(keras.optimizers.Adamax())
    stock.fit(**data)
    stock.save_weights(tmp_path / "stock.weights.h5")
    ours, _ = regressor(Adamax())
    ours.optimizer.build(ours.trainable_variables)
    ours.load_weights(tmp_path / "stock.weights.h5")
    for a, b in zip(ours.optimizer.variables, stock.optimizer.variables, strict=True):
        assert_array_equal(a.numpy(), b.numpy())


@pytest.mark.parametrize("policy", ["mixed_float16", "bfloat16"])
def test_low_precision_fits_learn(policy, regressor):
    keras.config.set_dtype_policy(policy)
    try:
        model, data = regressor(Adamax(0.05, use_ema=True, ema_momentum=0.5))
    finally:
        keras.config.set_dtype_policy("float32")
    callbacks = [keras.callbacks.SwapEMAWeights(True)] if policy == "mixed_float16" else []
    losses = model.fit(**data, epochs=8, callbacks=callbacks).history["loss"]
    assert np.isfinite(losses).all()
    assert losses[-1] < losses[0] / 4
