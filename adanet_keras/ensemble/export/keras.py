"""A `.keras` file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf


def write(model: keras.Model, path: Path) -> None:
    model.save(path)


def load(path: Path) -> Callable[[dict[str, Any]], dict[str, Any]]:
    model = keras.saving.load_model(path)
    return lambda arrays: model(tf.nest.map_structure(tf.constant, arrays))
