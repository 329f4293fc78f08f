"""Times a training step in the search and in `model.fit`, on the same network and batches.

    taskset -c 0 python experiments/trainer_speed.py

Neither time includes tracing. Both include drawing the batches; the search's also includes its
checkpoints on held-out rows. `model.fit` is timed with its defaults and without its progress bar.
"""

import contextlib
import functools
import io
import tempfile
import time
from dataclasses import dataclass

import keras
import numpy as np

import adanet_keras as adanet

ROWS, INPUTS, BATCH, EPOCHS, ROUNDS = 25_600, 64, 256, 12, 3


def logits(x: keras.KerasTensor, width: int) -> keras.KerasTensor:
    for _ in range(2):
        x = keras.layers.Dense(width, "relu")(x)
    return keras.layers.Dense(1)(x)


@dataclass(frozen=True)
class Network(adanet.Builder, adanet.Generator):
    width: int

    name = "mlp"
    recipe = adanet.Recipe(epochs=EPOCHS, batch_size=BATCH, learning_rate=0.001)

    def build(self, context: adanet.BuildContext) -> keras.Model:
        return context.model(logits(context.input("numbers"), self.width))

    def generate(self, state: adanet.SearchState) -> list[adanet.Builder]:
        return [self]


def search_step(x: np.ndarray, y: np.ndarray, width: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        estimator = adanet.Estimator(folder, generator=Network(width), quiet=True)
        estimator.train(x, y, max_iterations=1)
    candidate = estimator.summary()["iterations"][0]["candidates"][0]
    return candidate["step_seconds"] / candidate["steps"]


def fit_step(x: np.ndarray, y: np.ndarray, width: int, **options: int) -> float:
    inputs = keras.Input((INPUTS,))
    model = keras.Model(inputs, logits(inputs, width))
    model.compile(keras.optimizers.Adamax(), keras.losses.BinaryCrossentropy(from_logits=True))
    model.fit(x, y, BATCH, verbose=0)
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(x, y, BATCH, EPOCHS, **options)
    return (time.perf_counter() - started) / (EPOCHS * ROWS / BATCH)


def main() -> None:
    x = np.random.default_rng(0).normal(size=(ROWS, INPUTS)).astype(np.float32)
    y = (x[:, 0] * x[:, 1] > 0).astype(np.float32)
    print("| Width | Search, µs | `model.fit`, µs | Ratio | With `verbose=0`, µs | Ratio |")
    print("| --- " * 6 + "|")
    timers = (search_step, fit_step, functools.partial(fit_step, verbose=0))
    for width in (64, 128, 256):
        rounds = [[timer(x, y, width) for timer in timers] for _ in range(ROUNDS)]
        ours, *stock = 1e6 * np.median(rounds, axis=0)
        cells = " | ".join(f"{each:.0f} | {each / ours:.1f}" for each in stock)
        print(f"| {width} | {ours:.0f} | {cells} |")


if __name__ == "__main__":
    main()
