"""A LiteRT file of built-in ops only."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from adanet_keras.ensemble.export.models import frozen


def write(model: keras.Model, path: Path) -> None:
    function = frozen(model).get_concrete_function()
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    path.write_bytes(converter.convert())


def load(path: Path) -> Callable[[dict[str, Any]], dict[str, Any]]:
    runner = Interpreter(model_content=path.read_bytes()).get_signature_runner()
    return lambda arrays: runner(**arrays)
