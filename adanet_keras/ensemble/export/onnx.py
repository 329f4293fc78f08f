"""An ONNX file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnxruntime
import tf2onnx

from adanet_keras.ensemble.export.models import frozen, specs

_OPSET = 17


def write(model: keras.Model, path: Path) -> None:
    converted, _ = tf2onnx.convert.from_function(
        frozen(model),
        list(specs(model).values()),
        opset=_OPSET,
        custom_op_handlers={"Erfc": (_erfc, [])},
    )
    path.write_bytes(converted.SerializeToString())


def load(path: Path) -> Callable[[dict[str, Any]], dict[str, Any]]:
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda arrays: dict(zip(names, session.run(names, arrays), strict=True))


def _erfc(graph: Any, node: Any, *_: Any) -> None:
    """Writes erfc, which GELU uses and ONNX lacks, as 1 − erf."""
    one = graph.make_const(f"{node.name}_one", np.ones((), np.float32))
    erf = graph.make_node("Erf", list(node.input))
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])
