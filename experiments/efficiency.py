"""Where a search's time goes, and how long the small jobs take.

    python experiments/efficiency.py [TABLE.csv LABEL]

Under `taskset -c 0` it also measures the share of a search that goes to steps.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import chdir
from functools import partial

import generated
import numpy as np
import pandas as pd
import tensorflow as tf

import adanet_keras as adanet
from adanet_keras.data.loading import load_training
from adanet_keras.encoding import Encoder


class Prepared(adanet.Listener):
    """Ends a search once its data is read, encoded, hashed and split."""

    def started(self, run: object, data: object) -> None:
        raise InterruptedError


def encode(path: str) -> None:
    data = load_training(path, "y", adanet.Config())
    Encoder.fit(data.schema, data.examples.features).encode(data.examples.features)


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


def in_new_process(job: partial) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(timeit.timeit, [job], {"number": 1})


def reading(title: str, rows: pd.DataFrame) -> None:
    rows.to_csv("large.csv", index=False)
    jobs = [partial(job, "large.csv") for job in (pd.read_csv, encode, prepare)]
    rounds = [[timeit.timeit(job, number=1) for job in jobs] for _ in range(7)]
    theirs, encoded, ready = np.median(rounds, axis=0)
    cold, ours = np.median([list(map(in_new_process, jobs[:2])) for _ in range(7)], axis=0)
    print(
        f"1M rows, {title}: read_csv {theirs:.2f} s, "
        f"read and encoded {encoded:.2f} s ({encoded / theirs:.1f}×), "
        f"also hashed and split {ready:.2f} s ({ready / theirs:.1f}×); "
        f"first in a process {cold:.2f} s and {ours:.2f} s ({ours / cold:.1f}×)"
    )


def main() -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)  # As the binary does.
    given = pd.read_csv(sys.argv[1]).rename(columns={sys.argv[2]: "y"}) if sys.argv[1:] else None
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        reading("mostly numbers", generated.table(10**6, numbers=4))
        reading("mostly categories", generated.table(10**6, numbers=1))
        if given is not None:
            reading("resampled", given.sample(10**6, replace=True, random_state=0))
        for classes in (2, 10):
            small_search(classes)
        command("--help")
        command("summary", "--model_dir=small_2")
        if len(os.sched_getaffinity(0)) == 1:  # Only then are a step's seconds CPU seconds.
            for rows, classes in ((3000, 2), (30_000, 10), (300_000, 2)):
                share_of_steps(rows, classes)


if __name__ == "__main__":
    main()
