"""A `.keras` file."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from adanet_keras.ensemble.archive import save_compressed


def write(model: keras.Model, path: Path) -> None:
    save_compressed(model, path)


def load(path: Path) -> Callable[[dict[str, Any]], dict[str, Any]]:
    # Keras warns of columns whose names an Input cannot have, and then matches them correctly.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = keras.saving.load_model(path)
    return lambda arrays: model(tf.nest.map_structure(tf.constant, arrays))
