"""Times `adanet_keras.Adamax` against Keras' and PyTorch's Adamax, and prints Markdown rows.

    python experiments/adamax_speed.py [dense small embedding fit_mlp fit_cnn fit_embedding]

Contenders take turns within each round, and each figure is the median round.
"""

import argparse
import importlib.util
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import adanet_keras

Run = Callable[[], Any]
OPTIMIZERS = {
    "stock": keras.optimizers.Adamax,
    "ours": adanet_keras.Adamax,
    "ours, lazy": partial(adanet_keras.Adamax, lazy=True),
}
RNG = np.random.default_rng(0)


def seconds(run: Run, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    return (time.perf_counter() - start) / repeats


def race(case: str, runs: dict[str, Run], rounds: int = 9) -> None:
    repeats = {}
    for name, run in runs.items():
        run()  # Traces and compiles.
        repeats[name] = max(1, int(0.1 / seconds(run)))
    times = [
        {name: seconds(run, repeats[name]) for name, run in runs.items()} for _ in range(rounds)
    ]
    medians = {name: statistics.median(row[name] for row in times) for name in runs}
    for name, median in medians.items():
        print(f"| {case} | {name} | {median * 1e3:.3f} ms | {medians['stock'] / median:.2f}× |")


def keras_step(name: str, shapes: list[tuple[int, ...]], gradients: list[Any], xla: bool) -> Run:
    variables = [keras.Variable(tf.zeros(shape)) for shape in shapes]
    optimizer = OPTIMIZERS[name]()
    optimizer.build(variables)
    # Gradients held in variables cannot be folded into constants, and cost no Python to pass.
    held = tf.nest.map_structure(tf.Variable, gradients)

    def step() -> None:
        values = tf.nest.map_structure(tf.convert_to_tensor, held)
        optimizer.apply(
            [
                tf.IndexedSlices(*g, tf.constant(shape)) if isinstance(g, tuple) else g
                for g, shape in zip(values, shapes, strict=True)
            ],
            variables,
        )

    return tf.function(step, jit_compile=xla, autograph=False)


def torch_step(shapes: list[tuple[int, ...]], gradients: list[Any]) -> Run:
    import torch

    parameters = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    for parameter, gradient in zip(parameters, gradients, strict=True):
        if isinstance(gradient, tuple):  # PyTorch's Adamax refuses sparse gradients.
            values, rows = map(torch.tensor, gradient)
            parameter.grad = torch.zeros_like(parameter).index_add_(0, rows, values)
        else:
            parameter.grad = torch.tensor(gradient)
    return torch.optim.Adamax(parameters).step


def steps(case: str, shapes: list[tuple[int, ...]], ids: int = 0) -> None:
    """Times the optimizer alone. With `ids`, a gradient is that many rows and their indices."""
    gradients = [
        (RNG.standard_normal((ids, *shape[1:]), "float32"), RNG.integers(shape[0], size=ids))
        if ids
        else RNG.standard_normal(shape, "float32")
        for shape in shapes
    ]
    runs = {name: keras_step(name, shapes, gradients, xla=False) for name in contenders(ids > 0)}
    runs["stock, XLA"] = keras_step("stock", shapes, gradients, xla=True)
    if importlib.util.find_spec("torch"):
        runs["torch.optim.Adamax"] = torch_step(shapes, gradients)
    race(case, runs)


def fits(case: str, stack: Callable[[], list[Any]], x: np.ndarray, batch_size: int) -> None:
    """Times `model.fit` for one epoch: once traced, and from scratch with building and tracing."""
    # Given arrays, a fit's time comes in steps of 0.17, 0.34, 0.68 s. This pipeline's does not.
    options = tf.data.Options()
    options.autotune.enabled = False
    examples = tf.data.Dataset.from_tensor_slices((x, RNG.integers(10, size=len(x))))
    batches = examples.batch(batch_size).cache().with_options(options)
    is_sparse = x.dtype.kind == "i"

    def compiled(name: str) -> Run:
        inputs = keras.Input(x.shape[1:], dtype=x.dtype.name)
        model = keras.Sequential([inputs, *stack(), layers.Dense(10, "softmax")])
        model.compile(OPTIMIZERS[name](), "sparse_categorical_crossentropy")
        return partial(model.fit, batches, shuffle=False, verbose=0)

    race(case, {name: compiled(name) for name in contenders(is_sparse)})
    from_scratch = {name: lambda name=name: compiled(name)() for name in contenders(is_sparse)}
    race(f"{case}, from scratch", from_scratch, rounds=5)


def contenders(is_sparse: bool) -> list[str]:
    return [name for name in OPTIMIZERS if is_sparse or "lazy" not in name]


def mlp() -> list[Any]:
    return [layers.Dense(256, "relu") for _ in range(3)]


def cnn() -> list[Any]:
    convolutions = [layers.Conv2D(filters, 3, 2, activation="relu") for filters in (16, 32)]
    return [*convolutions, layers.Flatten(), layers.Dense(128, "relu")]


def embedding_model() -> list[Any]:
    return [layers.Embedding(100_000, 32), layers.Flatten(), layers.Dense(64, "relu")]


CASES: dict[str, Run] = {
    "dense": lambda: steps("10M dense parameters", [(1000, 1000)] * 10),
    "small": lambda: steps("200 small variables", [(32, 32), (32,)] * 100),
    "embedding": lambda: steps("1M × 32 embedding, 1,024 ids", [(1_000_000, 32)], ids=1024),
    "fit_mlp": lambda: fits("MLP", mlp, RNG.random((25_600, 64), "float32"), 128),
    "fit_cnn": lambda: fits("CNN", cnn, RNG.random((6400, 28, 28, 1), "float32"), 64),
    "fit_embedding": lambda: fits(
        "embedding model", embedding_model, RNG.integers(100_000, size=(6400, 8)), 128
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    for case in parser.parse_args().cases or CASES:
        CASES[case]()
