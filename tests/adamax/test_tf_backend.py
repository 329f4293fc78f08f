"""Sparse gradients, graphs and XLA."""

from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adanet_keras import Adamax

MODES = {
    "eager": lambda step: step,
    "graph": tf.function,
    "xla": tf.function(jit_compile=True),
}
OPTIONS = [
    {},
    {"clipvalue": 0.5},
    {"clipnorm": 1.0},
    {"global_clipnorm": 1.0, "loss_scale_factor": 3.0},
    {"weight_decay": 0.3, "use_ema": True, "ema_overwrite_frequency": 2},
    {"gradient_accumulation_steps": 2, "clipvalue": 0.5},
]
TABLE = np.arange(12, dtype="float32").reshape(4, 3) / 12


def slices(rows, seed=0, dtype="float32"):
    values = tf.cast(np.random.default_rng(seed).normal(size=(len(rows), 3)), dtype)
    return tf.IndexedSlices(values, tf.constant(rows, "int64"), tf.constant(TABLE.shape))


def dense(steps):
    return [[tf.convert_to_tensor(g) for g in step] for step in steps]


def test_repeated_indices_are_summed_first():
    x = tf.Variable([0.0, 0.0])
    Adamax(0.1).apply([tf.IndexedSlices(tf.constant([3.0, -2.0]), tf.constant([0, 0]))], [x])
    assert_allclose(x, [-0.1, 0], rtol=1e-6)


@given(
    st.lists(st.lists(st.integers(0, 3), max_size=6), min_size=2, max_size=4),
    st.sampled_from(OPTIONS),
)
def test_sparse_gives_exactly_the_dense_result(batches, options):
    steps = [[slices(rows, seed)] for seed, rows in enumerate(batches)]
    results = []
    for gradients in (steps, dense(steps)):
        table, optimizer = keras.Variable(TABLE), Adamax(0.1, **options)
        for step in gradients:
            optimizer.apply(step, [table])
        results.append([v.numpy() for v in (table, *optimizer.variables[2:])])
    assert_array_equal(*results)


@pytest.mark.parametrize("options", OPTIONS, ids="-".join)
def test_lazy_is_dense_when_every_row_is_touched(options, train):
    steps = [[slices([3, 0, 1, 2, 0, 3], seed)] for seed in range(4)]
    lazy = train(Adamax(0.1, lazy=True, **options), [TABLE], steps)
    assert_allclose(lazy, train(Adamax(0.1, **options), [TABLE], dense(steps)), atol=1e-6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("dtype", "accumulation"), [("float32", None), ("float16", None), ("float32", 2)]
)
def test_lazy_leaves_other_rows_alone(mode, dtype, accumulation, train):
    def after(batches):
        optimizer = Adamax(
            0.1, weight_decay=0.5, gradient_accumulation_steps=accumulation, lazy=True
        )
        steps = [[slices(rows, dtype=dtype)] for rows in batches]
        (table,) = train(optimizer, [TABLE], steps, dtype, MODES[mode])
        return np.hstack([table, *(v.numpy() for v in optimizer.variables[-2:])])

    early = [[0, 1, 1], [2, 3, 2]]
    changed = after(early) != after([*early, [1, 1, 1], [3, 1, 3]])
    assert changed.any(axis=1).tolist() == [False, True, False, True]


@pytest.mark.parametrize("mode", MODES)
def test_reads_of_a_large_lazy_table_are_free_and_stay_as_read(mode):
    table, optimizer = keras.Variable(tf.zeros((20_000, 3))), Adamax(0.1, lazy=True)
    optimizer.build([table])
    step = MODES[mode](lambda: optimizer.apply([slices([7, 7])], [table]))
    step()
    first, second = table.value.value(), table.value.value()
    assert np.shares_memory(memoryview(first), memoryview(second))
    step()
    assert_allclose(np.abs([first[7], table[7]]), [[0.1] * 3, [0.2] * 3], rtol=1e-5)


@pytest.mark.parametrize("mode", ["graph", "xla"])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("float32", {"lazy": True, "global_clipnorm": 1.0, "weight_decay": 0.3}),
        ("float64", {"gradient_accumulation_steps": 2, "clipnorm": 1.0, **OPTIONS[4]}),
        ("bfloat16", {"weight_decay": 0.3}),
    ],
)
def test_compiled_steps_equal_eager_ones(mode, dtype, options, train):
    steps = [
        [slices(rows, seed, dtype), tf.convert_to_tensor(slices(rows, seed + 9, dtype))]
        for seed, rows in enumerate([[0, 0, 1], [2, 1, 2], [3, 3, 3], [1, 0, 1]])
    ]
    eager, compiled = (
        train(Adamax(0.1, **options), [TABLE] * 2, steps, dtype, MODES[m]) for m in ("eager", mode)
    )
    assert_allclose(compiled, eager, atol=1e-2 if dtype == "bfloat16" else 1e-6)


@pytest.mark.parametrize("lazy", [False, True])
def test_dynamic_loss_scaling_of_sparse_gradients(lazy, train):
    steps = [[slices([0, 0, 2], seed)] for seed in range(3)]
    scaled = [[tf.IndexedSlices(g.values * 8, g.indices, g.dense_shape)] for (g,) in steps]
    wrapper = keras.optimizers.LossScaleOptimizer(Adamax(0.1, clipvalue=1, lazy=lazy), 8.0)
    plain = Adamax(0.1, clipvalue=1, lazy=lazy)
    assert_array_equal(train(wrapper, [TABLE], scaled), train(plain, [TABLE], steps))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_fit_under_xla_equals_one_without(lazy, regressor):
    weights = []
    for jit_compile in (False, True):
        model, data = regressor(Adamax(0.05, lazy=lazy), jit_compile=jit_compile)
        model.fit(**data)
        weights.append(model.get_weights()[0])
    assert_allclose(*weights, atol=1e-5)


def test_a_graph_loop_can_set_the_rate_and_start_again(formulas):
    x, optimizer = keras.Variable([2.0]), Adamax()
    optimizer.build([x])

    def step(i):
        optimizer.learning_rate = 0.1
        optimizer.apply([tf.cast([i - 1], "float32")], [x])
        return [i + 1]

    loop = tf.function(lambda: tf.while_loop(lambda i: i < 5, step, [0]), autograph=False)
    for _ in range(2):
        for variable in (x, *optimizer.variables):
            variable.assign(tf.zeros_like(variable))
        loop()
        assert_allclose(x.numpy(), formulas([0], [[-1], [0], [1], [2], [3]], 0.1), atol=1e-6)


def test_each_further_variable_adds_one_op():
    def graph_ops(count):
        variables, gradient = [keras.Variable(TABLE) for _ in range(count)], tf.constant(TABLE)
        optimizer = Adamax()
        step = tf.function(lambda: optimizer.apply([gradient] * count, variables))
        return Counter(op.type for op in step.get_concrete_function().graph.get_operations())

    assert graph_ops(5) - graph_ops(4) == {"ResourceApplyAdaMax": 1, "Placeholder": 3}


def test_tensorflow_checkpoints_hold_the_state(tmp_path):
    x, saved, restored = tf.Variable([1.0]), Adamax(), Adamax()
    saved.apply([[3.0]], [x])
    restored.build([x])
    path = tf.train.Checkpoint(optimizer=saved).save(tmp_path / "state")
    tf.train.Checkpoint(optimizer=restored).restore(path).assert_consumed()
    assert restored.variables[-1].numpy() == 3
