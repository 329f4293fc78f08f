"""Measures one system on some tables, in this environment. `benchmark.py` starts it."""

import csv
import importlib
import json
import multiprocessing
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from systems import SYSTEMS, Problem


def measure(system: str, folder: Path, table: dict, cores: int, saved: Path) -> dict:
    name, _, seconds = system.partition(":")
    train, test = (
        pd.read_csv(folder / f"{part}.csv.gz", keep_default_na=False, na_values=[""])
        for part in ("train", "test")
    )
    y, truth, classes = train.pop(table["target"]), test.pop(table["target"]), []
    if table["task"] != "regression":
        classes = np.unique(y)
        y, truth = np.searchsorted(classes, y), np.searchsorted(classes, truth)
    problem = Problem(train, np.asarray(y), len(classes), float(seconds or 0) or None, cores, saved)

    saved.mkdir(parents=True)
    started = time.perf_counter()
    predict = SYSTEMS[name].fit(problem)
    fit_seconds = time.perf_counter() - started

    row = test[:1]
    row_seconds = np.median(timeit.repeat(lambda: predict(row), number=1, repeat=21))
    started = time.perf_counter()
    output = np.asarray(predict(test), np.float64).reshape(len(test), -1)
    batch_seconds = time.perf_counter() - started
    if len(classes):
        error = -np.log(output[np.arange(len(test)), truth].clip(1e-15)).mean()
    else:
        error = np.sqrt(np.mean((output[:, 0] - truth) ** 2))
    return {
        "table": table["name"],
        "system": system,
        "error": f"{error:.6g}",
        "fit_seconds": f"{fit_seconds:.2f}",
        "row_ms": f"{1e3 * row_seconds:.3f}",
        "batch_seconds": f"{batch_seconds:.4f}",
        "bytes": sum(path.stat().st_size for path in saved.rglob("*") if path.is_file()),
    }


def record(results: Path, *arguments) -> None:
    warnings.simplefilter("ignore")
    row = measure(*arguments)
    print(*row.values(), flush=True)
    with results.open("a", newline="") as file:
        writer = csv.DictWriter(file, list(row), lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow(row)


def main(system: str, suite: str, results: str, cores: str, keep: str, *names: str) -> None:
    for module in SYSTEMS[system.partition(":")[0]].imports.split():
        importlib.import_module(module)
    tables = {each["name"]: each for each in json.loads(Path(suite, "suite.json").read_text())}
    for name in names or tables:
        with tempfile.TemporaryDirectory() as scratch:
            saved = Path(keep or scratch, f"{system.replace(':', '_')}_{name}")
            job = (Path(results), system, Path(suite, name), tables[name], int(cores), saved)
            # A process for each table, so that nothing traced or cached carries over.
            child = multiprocessing.get_context("fork").Process(target=record, args=job)
            child.start()
            child.join()
        if child.exitcode:
            print(f"{system} failed on {name}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
