import keras
import numpy as np
import pytest


@pytest.fixture
def train():
    """Applies lists of gradients to fresh variables, and returns their values as float64."""

    def train(optimizer, starts, steps, dtype="float32", wrap=lambda step: step):
        variables = [
            keras.Variable(keras.ops.convert_to_tensor(start, dtype), name=f"w{i}")
            for i, start in enumerate(starts)
        ]
        optimizer.build(variables)
        step = wrap(lambda gradients: optimizer.apply(gradients, variables))
        for gradients in steps:
            step(
                [
                    keras.ops.convert_to_tensor(g, dtype) if isinstance(g, np.ndarray) else g
                    for g in gradients
                ]
            )
        wide = "float64" if dtype == "float64" else "float32"
        return [
            keras.ops.convert_to_numpy(keras.ops.cast(v, wide)).astype(float) for v in variables
        ]

    return train


@pytest.fixture
def problem():
    """Draws starting values and each step's gradients, for a matrix and a vector."""

    def problem(steps, dtype="float32", seed=0):
        rng = np.random.default_rng(seed)
        starts, *gradients = (
            [rng.normal(size=shape).astype(dtype) for shape in [(6, 3), (3,)]]
            for _ in range(steps + 1)
        )
        return starts, gradients

    return problem


@pytest.fixture
def formulas():
    """The paper's formulas in float64. PyTorch puts ε inside the maximum."""

    def formulas(
        start, gradients, alpha=1e-3, beta_1=0.9, beta_2=0.999, epsilon=1e-7, inside=False
    ):
        x, m, u = np.array(start, float), 0.0, 0.0
        for t, g in enumerate(np.array(gradients, float), start=1):
            m = beta_1 * m + (1 - beta_1) * g
            u = np.maximum(beta_2 * u, np.abs(g) + epsilon * inside)
            x = x - alpha / (1 - beta_1**t) * m / (u + epsilon * (not inside))
        return x

    return formulas


@pytest.fixture
def regressor():
    """Compiles a small seeded model with an embedding, and gives data to fit it on."""

    def regressor(optimizer, **options):
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Embedding(9, 4), keras.layers.Flatten(), keras.layers.Dense(1)]
        model = keras.Sequential([keras.Input((2,), dtype="int32"), *layers])
        model.compile(optimizer=optimizer, loss="mse", **options)
        ids = np.random.default_rng(0).integers(9, size=(32, 2), dtype="int32")
        return model, {
            "x": ids,
            "y": ids[:, :1] / 9,
            "batch_size": 8,
            "shuffle": False,
            "verbose": 0,
        }

    return regressor
