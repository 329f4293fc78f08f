"""A TensorFlow SavedModel, with the endpoint `serve` and a default signature."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from adanet_keras.ensemble.export.models import specs


def write(model: keras.Model, path: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", lambda columns: model(columns, training=False), [specs(model)])
    archive.write_out(str(path), verbose=False)


def load(path: Path) -> Callable[[dict[str, Any]], dict[str, Any]]:
    loaded = tf.saved_model.load(str(path))
    # The function must keep `loaded` alive, which owns the weights.
    return lambda arrays: loaded.serve(tf.nest.map_structure(tf.constant, arrays))
