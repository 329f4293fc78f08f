"""Times `model.fit` with our Adamax and with Keras', on the backend and device that Keras picks.

    KERAS_BACKEND=torch python experiments/adamax_backends.py

Contenders take turns within each round, and each figure is the median round.
"""

import statistics
import timeit
from collections.abc import Callable
from functools import partial

import keras
import numpy as np
from keras import layers

import adanet_keras

STEPS, BATCH, ROUNDS = 100, 128, 7
SHAPES = {"3 × 256": (3, 256), "50 × 64": (50, 64), "3 × 2,048": (3, 2048)}


def epoch(optimizer: keras.optimizers.Optimizer, depth: int, width: int) -> Callable[[], object]:
    hidden = [layers.Dense(width, "relu") for _ in range(depth)]
    model = keras.Sequential([keras.Input((64,)), *hidden, layers.Dense(1)])
    model.compile(optimizer, "mse")
    x = np.random.default_rng(0).random((STEPS * BATCH, 64), "float32")
    run = partial(model.fit, x, x[:, :1], BATCH, shuffle=False, verbose=0)
    run()  # Traces and compiles.
    return run


if __name__ == "__main__":
    for name, shape in SHAPES.items():
        runs = [epoch(kind(), *shape) for kind in (keras.optimizers.Adamax, adanet_keras.Adamax)]
        rounds = [[timeit.timeit(run, number=1) for run in runs] for _ in range(ROUNDS)]
        stock, ours = (1e3 * statistics.median(each) / STEPS for each in zip(*rounds, strict=True))
        row = f"{stock:.2f} | {ours:.2f} ({stock / ours:.2f}×)"
        print(f"| {keras.config.backend()} | {name} | {row} |", flush=True)
