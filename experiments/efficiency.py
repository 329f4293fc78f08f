"""Where a search's time goes, and how long the small jobs take.

taskset -c 0 python experiments/efficiency.py
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import chdir

import generated
import numpy as np
import pandas as pd
import tensorflow as tf

import adanet_keras as adanet


class Prepared(adanet.Listener):
    """Ends a search once its data is read and encoded."""

    def started(self, run: object, data: object) -> None:
        raise InterruptedError


def prepare(path: str) -> None:
    try:
        adanet.Estimator("unused", quiet=True).train(path, "y", listeners=[Prepared()], folds=1)
    except InterruptedError:
        return


def share_of_steps(rows: int, classes: int) -> None:
    data, started = generated.table(rows, classes=classes), time.process_time()
    estimator = adanet.Estimator(f"share_{rows}", quiet=True).train(data, "y", time_limit=60)
    total = time.process_time() - started
    steps = sum(r.step_seconds for each in estimator.run.iterations for r in each.candidates)
    print(f"Steps in a 60 s search on {rows:,} rows: {steps / total:.0%} of {total:.0f} CPU s")


def small_search(classes: int) -> None:
    data, started = generated.table(1000, classes=classes), time.monotonic()
    adanet.Estimator(f"small_{classes}", quiet=True).train(data, "y")
    print(f"A default search on 1,000 rows, {classes} classes: {time.monotonic() - started:.1f} s")


def command(*arguments: str) -> None:
    line = [sys.executable, "-m", "adanet_keras", *arguments]
    times = timeit.repeat(lambda: subprocess.run(line, capture_output=True, check=True), number=1)
    print(f"{arguments[0]}: {np.median(times):.2f} s")


def reading() -> None:
    generated.table(10**6).to_csv("large.csv", index=False)
    jobs = lambda: pd.read_csv("large.csv"), lambda: prepare("large.csv")
    theirs, ours = np.median([[timeit.timeit(j, number=1) for j in jobs] for _ in range(5)], axis=0)
    print(f"1M rows: read_csv {theirs:.2f} s, read and encoded {ours:.2f} s, {ours / theirs:.1f}×")


def main() -> None:
    assert len(os.sched_getaffinity(0)) == 1, "Seconds in steps are CPU seconds only on one core."
    tf.config.threading.set_intra_op_parallelism_threads(1)  # As the binary does.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for classes in (2, 10):
            small_search(classes)
        command("--help")
        command("summary", "--model_dir=small_2")
        reading()
        for rows, classes in ((3000, 2), (30_000, 10), (300_000, 2)):
            share_of_steps(rows, classes)


if __name__ == "__main__":
    main()
