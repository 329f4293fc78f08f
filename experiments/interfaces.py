"""Times each feature through each way in, on small and large generated inputs.

    taskset -c 0 python experiments/interfaces.py [INPUT ...]

Each input runs in a process of its own. A binary's time is that of the whole command; the others
leave out imports. Searches have a time limit, so for them the question is whether it holds.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager

import generated
import numpy as np
import pandas as pd

LIMIT, NEW_ROWS = 10, 2000
INPUTS = {
    "200 rows": lambda rows=200, seed=0: generated.table(rows, seed=seed),
    "1M rows": lambda rows=10**6, seed=0: generated.table(rows, seed=seed),
    "2,000 columns": lambda rows=5000, seed=0: generated.table(rows, 2000, seed=seed),
    "200 classes": lambda rows=20_000, seed=0: generated.table(rows, classes=200, seed=seed),
    "Long texts": lambda rows=2000, seed=0: generated.texts(rows, 2000, seed),
}
seconds: dict[str, float] = {}


@contextmanager
def timing(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - started


def binary() -> None:
    commands = {
        "train": ["--data=train.csv", "--label=y", f"--time_limit={LIMIT}", "--quiet"],
        "summary": [],
        "evaluate": ["--data=new.csv"],
        "predict": ["--data=new.csv", "--output=predictions.csv"],
        "export": ["--output=binary.keras"],
        "report": ["--output=binary.html"],
    }
    for name, flags in commands.items():
        command = [sys.executable, "-m", "adanet_keras", name, "--model_dir=binary", *flags]
        with timing(f"Binary: `{name}`"):
            subprocess.run(command, check=True, capture_output=True)


def estimator(new: pd.DataFrame) -> None:
    import adanet_keras as adanet

    class Prepared(adanet.Listener):
        def started(self, run: object, data: object) -> None:
            seconds["Estimator: of that, reading and encoding"] = time.perf_counter() - started

    fresh, started = adanet.Estimator("run", quiet=True), time.perf_counter()
    seconds["Estimator: `train`"] = 0
    with timing("Estimator: `train`"):
        fresh.train("train.csv", "y", time_limit=LIMIT, listeners=[Prepared()])
    iterations = fresh.run.iterations
    reports = [report for iteration in iterations for report in iteration.candidates]
    steps, folds = sum(r.step_seconds for r in reports), sum(r.seconds for r in reports)
    seconds["Estimator: of that, steps"] = steps
    seconds["Estimator: of that, building and tracing"] = folds - steps
    seconds["Estimator: of that, solving and saving"] = fresh.run.seconds - (
        folds + seconds["Estimator: of that, reading and encoding"]
    )
    with timing("Estimator: `load`"):
        loaded = adanet.Estimator.load("run")
    with timing("Estimator: first `predict`, which traces"):
        loaded.predict(new[:1])
    with timing("Estimator: `predict`, one row"):
        loaded.predict(new[:1])
    with timing("Estimator: `predict`"):
        loaded.predict(new)
    with timing("Estimator: `evaluate`"):
        loaded.evaluate(new)
    with timing("Estimator: `report` with data"):
        loaded.report("report.html", new)
    for format, path in (("keras", "model.keras"), ("saved_model", "saved"), ("onnx", "m.onnx")):
        with timing(f"Estimator: `export` {format}"):
            loaded.export(path, format)


def exported(new: pd.DataFrame) -> None:
    import keras
    import tensorflow as tf

    with timing("Keras export: load"):
        model = keras.saving.load_model("model.keras")
    columns = {name: tf.constant(new[name].to_numpy()) for name in model.input}
    with timing("Keras export: call"):
        model(columns)
    with timing("SavedModel: load"):
        saved = tf.saved_model.load("saved")
    saved.serve(columns)
    with timing("SavedModel: call"):
        saved.serve(columns)


def scikit_learn(rows: pd.DataFrame, new: pd.DataFrame) -> None:
    from adanet_keras import AdaNetClassifier

    with timing("scikit-learn: `fit`"):
        model = AdaNetClassifier(time_limit=LIMIT).fit(rows.drop(columns="y"), rows["y"])
    model.predict(new.drop(columns="y")[:1])
    with timing("scikit-learn: `predict`"):
        model.predict(new.drop(columns="y"))


def compiled(rows: pd.DataFrame) -> None:
    import keras

    import adanet_keras as adanet

    x = rows.drop(columns="y").select_dtypes("number").to_numpy(np.float32)
    y, classes = pd.factorize(rows["y"])
    for name, optimizer in (("our", adanet.Adamax()), ("stock", keras.optimizers.Adamax())):
        layers = keras.layers.Dense(128, "relu"), keras.layers.Dense(len(classes), "softmax")
        model = keras.Sequential(layers)
        model.compile(optimizer, "sparse_categorical_crossentropy")
        with timing(f"`model.compile`: first epoch, {name} Adamax"):
            model.fit(x, y, 256, verbose=0)


def measure(name: str) -> dict[str, float]:
    rows, new = INPUTS[name](), INPUTS[name](NEW_ROWS, 1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows.to_csv("train.csv", index=False)
        new.to_csv("new.csv", index=False)
        binary()
        estimator(new)
        exported(new)
        scikit_learn(rows, new)
        if "text" not in rows:
            compiled(rows)
    return seconds


def main(names: list[str]) -> None:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        table = pd.DataFrame(dict(zip(names, pool.map(measure, names), strict=True)))
    print(f"| Seconds | {' | '.join(table)} |\n" + "| --- " * (1 + len(names)) + "|")
    for step, values in table.iterrows():
        print(f"| {step} | {' | '.join('' if pd.isna(v) else f'{v:.3g}' for v in values)} |")


if __name__ == "__main__":
    main(sys.argv[1:] or list(INPUTS))
