"""Times a trained table run through the estimator and through each export, side by side.

    python experiments/serving.py --model_dir=run --data=test.csv

The estimator reads a DataFrame. Keras and SavedModel get ready tensors of raw columns, and LiteRT
and ONNX get encoded features. Each figure is a median over rounds that alternate between them.
"""

import statistics
import tempfile
import time
from pathlib import Path

import keras
import pandas as pd
import tensorflow as tf
from absl import app, flags

import adanet_keras as adanet

MODEL_DIR = flags.DEFINE_string("model_dir", None, "A trained run.", required=True)
DATA = flags.DEFINE_string("data", None, "A CSV file of rows to predict.", required=True)
FORMATS = flags.DEFINE_list("formats", "keras,saved_model,litert,onnx", "The exports to time.")
ROUNDS = 3


def raw_columns(estimator, frame):
    """Returns the frame as the arrays that an export takes."""
    readers = {
        "number": lambda cells: cells.to_numpy("float64"),
        "date": lambda cells: pd.to_datetime(cells).to_numpy("datetime64[s]").astype("int64"),
    }

    def words(cells):
        return cells.fillna("").astype(str).to_numpy(object)

    return {c.name: readers.get(c.kind, words)(frame[c.name]) for c in estimator.schema.columns}


def caller(name, export, estimator, frame):
    """Loads an export, and returns a function that predicts these rows."""
    path, raw = str(export.files[0]), raw_columns(estimator, frame)
    if name in ("keras", "saved_model"):
        model = keras.saving.load_model(path) if name == "keras" else tf.saved_model.load(path)
        function = tf.function(model, autograph=False) if name == "keras" else None
        tensors = tf.nest.map_structure(tf.constant, raw)
        return lambda: (function or model.serve)(tensors)
    features = estimator.ensemble.encoder.encode(raw)
    feed = {key: features[key] for key in export.inputs}
    if name == "litert":
        from ai_edge_litert.interpreter import Interpreter

        runner = Interpreter(path, num_threads=1).get_signature_runner()
        return lambda: runner(**feed)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda: session.run(None, feed)


def medians(calls, repeats):
    seconds = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(ROUNDS):
        for name, call in calls.items():
            for _ in range(repeats):
                started = time.perf_counter()
                call()
                seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(each) for name, each in seconds.items()}


def megabytes(paths):
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return sum(file.stat().st_size for file in files) / 1e6


def main(_):
    estimator, frame = adanet.Estimator.load(MODEL_DIR.value), pd.read_csv(DATA.value)
    with tempfile.TemporaryDirectory() as folder:
        exports = {
            name: estimator.export(Path(folder, f"m.{name}"), name) for name in FORMATS.value
        }
        times = []
        for rows, repeats in ((frame[:1], 100), (frame, 1)):
            calls = {"estimator.predict": lambda rows=rows: estimator.predict(rows)}
            calls |= {name: caller(name, each, estimator, rows) for name, each in exports.items()}
            times.append(medians(calls, repeats))
        files = {name: each.files for name, each in exports.items()}
        files["estimator.predict"] = [estimator.model_dir / name for name in estimator.run.files]
        summary = estimator.summary()
        print(f"{len(summary['members'])} members, {summary['parameters']:,} parameters\n")
        print(f"| Interface | One row, ms | {len(frame):,} rows, s | MB | Difference |")
        print("|---" * 5 + "|")
        for name, row in times[0].items():
            difference = f"{exports[name].difference:.0e}" if name in exports else ""
            cells = f"{1e3 * row:.2f} | {times[1][name]:.3f} | {megabytes(files[name]):.1f}"
            print(f"| `{name}` | {cells} | {difference} |")


if __name__ == "__main__":
    app.run(main)
