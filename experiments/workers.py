"""Times one search on one and two cores, as threads and as one-core Dask workers.

    python experiments/workers.py --data=TABLE.csv --label=LABEL --max_iterations=8 [FLAG ...]

With no time limit every run takes the same steps and finds the same model. Dask's scheduler and the
command share the workers' cores. The times of jobs and transfers then give an estimate for
larger clusters. With --time_limit the runs differ, and only the threads' work is compared.
"""

import heapq
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import distributed
import numpy as np

import adanet_keras as adanet


def search(cores: int, *flags: str) -> dict:
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "adanet_keras", "train", f"--model_dir={run}", "--quiet"]
        pinned = ["taskset", "-c", f"0-{cores - 1}", *command, *flags]
        subprocess.run(pinned, check=True, stdout=subprocess.DEVNULL)
        return adanet.Estimator(run).summary()


def on_dask(cores: int, *flags: str) -> tuple[dict, float]:
    """Returns the run's summary, and the bytes a second at which a worker receives data."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    os.sched_setaffinity(0, range(cores))
    with ExitStack() as stack:
        cluster = distributed.LocalCluster(n_workers=cores, threads_per_worker=1, **options)
        client = stack.enter_context(distributed.Client(stack.enter_context(cluster)))
        for core, worker in enumerate(client.nthreads()):
            client.run(prepare_worker, core, workers=[worker])
        block, started = np.random.default_rng(0).random(10**7), time.monotonic()
        client.scatter(block, broadcast=True, hash=False)
        rate = cores * block.nbytes / (time.monotonic() - started)
        return search(cores, *flags, f"--scheduler={cluster.scheduler_address}"), rate


def prepare_worker(core: int) -> None:
    """Pins it, and imports TensorFlow as any earlier search would have."""
    for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
        os.sched_setaffinity(int(thread), [core])
    import adanet_keras.estimator  # noqa: F401


def estimate(summary: dict, workers: int, rate: float) -> float:
    """Deals a one-worker run's folds to this many workers, and keeps the rest of it serial."""
    total = summary["seconds"]
    for iteration in summary["iterations"]:
        loads = [0.0] * workers
        for candidate in iteration["candidates"]:
            for _ in (folds := candidate["fold_losses"]):
                heapq.heapreplace(loads, loads[0] + candidate["seconds"] / len(folds))
        kept = [each for each in iteration["candidates"] if each["name"] in iteration["kept"]]
        sending = (workers - 1) * 4 * sum(each["parameters"] for each in kept) / rate
        total += max(loads) - sum(loads) + sending
    return total


def compare_work(one: dict, two: dict) -> None:
    """Steps differ in size, so each also counts by its estimated operations."""
    rates = []
    for run in (one, two):
        reports = [each for iteration in run["iterations"] for each in iteration["candidates"]]
        work = [(each["steps"], each["steps"] * each["settings"]["operations"]) for each in reports]
        rates.append(np.sum(work, axis=0) / run["seconds"])
    steps, operations = rates[1] / rates[0]
    print(f"In a second, two cores do {steps:.2f}× the steps and {operations:.2f}× the operations.")


def main(*flags: str) -> None:
    threads = [search(cores, *flags) for cores in (1, 2)]
    if any(flag.startswith("--time_limit") for flag in flags):
        compare_work(*threads)
        return
    (one, rate), (two, _) = (on_dask(cores, *flags) for cores in (1, 2))
    assert len({repr(run["members"]) for run in (*threads, one, two)}) == 1
    for name, runs in (("Threads", threads), ("Dask workers", (one, two))):
        first, second = (run["seconds"] for run in runs)
        print(f"| {name} | {first:.1f} | {second:.1f} | {first / second:.2f} |")
    folds = [
        candidate["seconds"] / len(candidate["fold_losses"])
        for iteration in one["iterations"]
        for candidate in iteration["candidates"]
    ]
    print(
        f"A fold takes {min(folds):.1f} to {max(folds):.1f} s; data moves at {rate / 1e6:.0f} MB/s."
    )
    for workers in (2, 4, 10, 16, 128):
        print(f"Estimate for {workers} workers: {estimate(one, workers, rate):.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
