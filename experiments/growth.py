"""How each stage's time and memory grow with ten times the rows, columns or members.

    taskset -c 0 python experiments/growth.py

Every search trains the same small network for two epochs an iteration, in a process of its own.
Memory is the most that a stage adds to the process's size, once what earlier stages freed has gone
back to the system, which needs glibc. As in the binary, what has been imported is frozen, so that
Python's garbage collector does not search it each time.
"""

import ctypes
import gc
import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass

import generated
import keras
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

import adanet_keras as adanet

# Rows, columns and members, and the same with ten times one of them.
PAIRS = {
    "Rows, 100,000 to 1M": ((10**5, 20, 1), (10**6, 20, 1)),
    "Columns, 200 to 2,000": ((5000, 200, 1), (5000, 2000, 1)),
    "Members, 3 to 30": ((20_000, 20, 3), (20_000, 20, 30)),
}


@dataclass(frozen=True)
class Network(adanet.Builder, adanet.Generator):
    name = "mlp"
    recipe = adanet.Recipe(epochs=2, batch_size=256)

    def build(self, context: adanet.BuildContext) -> keras.Model:
        hidden = keras.layers.Dense(64, "relu")(context.input("numbers"))
        return context.model(keras.layers.Dense(1)(hidden))

    def generate(self, state: adanet.SearchState) -> list[adanet.Builder]:
        return [self]


class Meter(adanet.Listener):
    """Takes the seconds and bytes between one `lap` and the next."""

    def __init__(self) -> None:
        self.laps: dict[str, tuple[float, float]] = {}
        self._restart()
        threading.Thread(target=self._watch, daemon=True).start()

    def started(self, run: object, data: object) -> None:
        self.lap("Read and encode")

    def lap(self, name: str) -> None:
        self.laps[name] = time.monotonic() - self._start, self._peak - self._size
        self._restart()

    def _restart(self) -> None:
        gc.collect()
        pa.default_memory_pool().release_unused()
        ctypes.CDLL(None).malloc_trim(0)
        self._start = time.monotonic()
        self._size = self._peak = psutil.Process().memory_info().rss

    def _watch(self) -> None:
        while True:
            self._peak = max(self._peak, psutil.Process().memory_info().rss)
            time.sleep(0.02)


def measure(size: tuple[int, int, int]) -> dict[str, tuple[float, float]]:
    rows, columns, members = size
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        generated.table(rows, columns).to_csv("rows.csv", index=False)
        estimator = adanet.Estimator("run", generator=Network(), force_grow=True, quiet=True)
        gc.freeze()
        meter = Meter()
        estimator.train("rows.csv", "y", max_iterations=members, listeners=[meter])
        meter.lap("Train, solve and save")
        estimator = adanet.Estimator.load("run")
        meter.lap("Load")
        estimator.predict(generated.table(1, columns))
        meter.lap("Trace")
        estimator.predict("rows.csv")
        meter.lap("Predict")
        estimator.evaluate("rows.csv")
        meter.lap("Evaluate")
        estimator.export("model.keras")
        meter.lap("Export")
        estimator.report("report.html", "rows.csv")
        meter.lap("Report")
    return meter.laps


def median(runs: list[dict[str, tuple[float, float]]]) -> dict[str, np.ndarray]:
    return {stage: np.median([run[stage] for run in runs], axis=0) for stage in runs[0]}


def main() -> None:
    cells = {}
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for title, sizes in PAIRS.items():
            runs = list(pool.map(measure, 3 * sizes))
            small, large = median(runs[::2]), median(runs[1::2])
            cells[title] = {
                stage: f"{seconds:.2f} → {large[stage][0]:.2f} s, "
                f"{size / 1e6:.0f} → {large[stage][1] / 1e6:.0f} MB"
                for stage, (seconds, size) in small.items()
            }
    print(f"| Stage | {' | '.join(cells)} |\n" + "| --- " * 4 + "|")
    for stage, row in pd.DataFrame(cells).iterrows():
        print(f"| {stage} | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
