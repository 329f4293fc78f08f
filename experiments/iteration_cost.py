"""Shows whether an iteration's time and memory grow with the ensemble.

    python experiments/iteration_cost.py

Each of 12 iterations trains two identical, unlinked networks and keeps one. An iteration's time
runs from one commit to the next, so it includes solving, saving and logging.
"""

import gc
import tempfile
import time

import keras
import numpy as np
import psutil

import adanet_keras as adanet

ROWS, COLUMNS, ITERATIONS, RUNS = 20_000, 32, 12, 3


class Network(adanet.Builder):
    name = "network"
    recipe = adanet.Recipe(steps=1000)

    def build(self, context):
        hidden = keras.layers.Dense(128, "relu")(adanet.dense_input(context))
        hidden = keras.layers.Dense(128, "relu")(hidden)
        return context.model(keras.layers.Dense(context.head.outputs)(hidden), [hidden])


class Meter(adanet.Listener):
    def started(self, run, data):
        self.readings, self.since = [], time.perf_counter()

    def committed(self, iteration, candidates):
        seconds = time.perf_counter() - self.since
        gc.collect()
        self.readings.append((seconds, psutil.Process().memory_info().rss / 2**20))
        self.since = time.perf_counter()


def main():
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, COLUMNS))
    y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + random.logistic(0, 0.3, ROWS) > 0
    runs = []
    for seed in range(RUNS):
        meter, pool = Meter(), adanet.Pool([Network(), Network()])
        with tempfile.TemporaryDirectory() as folder:
            estimator = adanet.Estimator(folder, generator=pool, force_grow=True, quiet=True)
            estimator.train(x, y, max_iterations=ITERATIONS, seed=seed, listeners=[meter])
        runs.append(np.array(meter.readings).T)
    seconds = np.median([each[0] for each in runs], axis=0)
    member = estimator.ensemble.members[0]
    size = (4 * member.model.count_params() + member.held_out_logits.nbytes) / 2**20
    print(f"median seconds an iteration: {seconds.round(2)}")
    print(f"iteration {ITERATIONS} / iteration 3: {seconds[-1] / seconds[2]:.2f}")
    print(f"a member's weights and held-out logits: {size:.2f} MiB")
    for _, memory in runs:
        growth = (memory[-1] - memory[2]) / (ITERATIONS - 3)
        print(f"resident MiB: {memory.round()}; {growth:.2f} an iteration from the third")


if __name__ == "__main__":
    main()
