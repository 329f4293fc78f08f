"""Run by test_backend.py, as logical devices can be set up only in a fresh process."""

import keras
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from adanet_keras import Adamax, InputError

(CPU,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(CPU, [tf.config.LogicalDeviceConfiguration()] * 2)
DEVICES = ["CPU:0", "CPU:1"]
MIRRORED = tf.distribute.MirroredStrategy(DEVICES)


@pytest.fixture(autouse=True)
def default_policy():
    keras.config.set_dtype_policy("float32")


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        (
            "float32",
            {"gradient_accumulation_steps": 2, "global_clipnorm": 0.3, "weight_decay": 0.1},
        ),
        (
            "float32",
            {"lazy": True, "clipvalue": 0.05, "use_ema": True, "ema_overwrite_frequency": 3},
        ),
        ("float16", {"clipnorm": 0.2, "loss_scale_factor": 4}),
        ("mixed_float16", {"gradient_accumulation_steps": 2}),
    ],
)
def test_two_replicas_match_one_device(policy, options, regressor):
    keras.config.set_dtype_policy(policy)
    models = []
    for strategy in (tf.distribute.get_strategy(), MIRRORED):
        with strategy.scope():
            model, data = regressor(Adamax(0.05, **options))
        model.fit(**data, epochs=2)
        models.append([*model.weights, *model.optimizer.variables])
    for single, mirrored in zip(*models, strict=True):
        for copy in MIRRORED.experimental_local_results(mirrored.value):
            assert_allclose(copy, single.numpy(), atol=1e-5 if policy == "float32" else 5e-3)


def test_an_overflow_in_the_second_replica_skips_the_step():
    keras.config.set_dtype_policy("mixed_float16")
    with MIRRORED.scope():
        x, optimizer = keras.Variable([1.0]), keras.optimizers.LossScaleOptimizer(Adamax())
        optimizer.build([x])
    gradient = MIRRORED.experimental_distribute_values_from_function(
        lambda replica: tf.constant([[1.0], [float("inf")]][replica.replica_id_in_sync_group])
    )
    tf.function(lambda: MIRRORED.run(lambda g: optimizer.apply([g], [x]), [gradient]))()
    assert_allclose(MIRRORED.experimental_local_results(x.value), 1)


def test_eager_replicas_sum_and_the_scope_does_not():
    with MIRRORED.scope():
        x, optimizer = tf.Variable([2.0], constraint=lambda x: tf.maximum(x, 1.85)), Adamax(0.1)
        MIRRORED.run(lambda: optimizer.apply([tf.constant([2.0])], [x]))
        optimizer.apply([tf.constant([3.8])], [x])
    assert_allclose([v.numpy() for v in optimizer.variables[2:]], [[0.74], [3.996]], rtol=1e-6)
    assert_allclose(MIRRORED.experimental_local_results(x), 1.85)


def test_outside_the_scope_every_copy_is_updated():
    with MIRRORED.scope():
        x, optimizer = keras.Variable([2.0]), Adamax(0.1)
        optimizer.build([x])
    optimizer.apply([tf.constant([4.0])], [x])
    assert_allclose(MIRRORED.experimental_local_results(x.value), 1.9, rtol=1e-6)


def test_variables_that_replicas_share_are_refused():
    strategy = tf.distribute.experimental.CentralStorageStrategy(DEVICES, DEVICES[0])
    with strategy.scope():
        x, optimizer = keras.Variable([2.0]), Adamax()
    with pytest.raises(InputError, match="CentralStorageStrategy"):
        strategy.run(lambda: optimizer.apply([tf.ones(1)], [x]))


def test_an_optimizer_from_outside_the_scope_is_refused():
    with MIRRORED.scope():
        x = keras.Variable([2.0])
    with pytest.raises(InputError, match="scope"):
        Adamax().apply([tf.ones(1)], [x])


def test_float8_is_refused():
    with MIRRORED.scope():
        x, optimizer = keras.Variable([2.0]), Adamax()
    x.overwrite_with_gradient = True
    with pytest.raises(InputError, match="float8"):
        MIRRORED.run(lambda: optimizer.apply([tf.ones(1)], [x]))
