"""Runs exports where adanet_keras cannot be imported: python standalone.py CASES RESULTS

A case is a format, a path and raw columns. A table's core is fed by the code in docs/export.md.
"""

import json
import pickle
import re
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

PAGE = (Path(__file__).parents[2] / "docs" / "export.md").read_text("utf-8")


def run(form, path, columns):
    if form in ("keras", "saved_model"):
        model = keras.saving.load_model(path) if form == "keras" else tf.saved_model.load(path)
        return getattr(model, "serve", model)(tf.nest.map_structure(tf.constant, columns))
    description, example = json.loads(Path(f"{path}.json").read_text()), {}
    if table := description["encodings"].get("table"):
        exec(re.search(r"```python\n(import numpy.*?)```", PAGE, re.DOTALL)[1], example)
        columns = example["encode_table"](table, columns)
    feed = {name: columns[name] for name in description["inputs"]}
    if form == "litert":
        from ai_edge_litert.interpreter import Interpreter

        return Interpreter(path).get_signature_runner()(**feed)
    from onnxruntime import InferenceSession

    names = description["outputs"]
    return dict(zip(names, InferenceSession(path).run(names, feed), strict=True))


if __name__ == "__main__":
    sys.modules["adanet_keras"] = None
    cases = pickle.loads(Path(sys.argv[1]).read_bytes())
    results = [{name: np.array(each) for name, each in run(*case).items()} for case in cases]
    Path(sys.argv[2]).write_bytes(pickle.dumps(results))
