"""An ensemble as one traced function, and its predictions as people want them."""

import math
from collections.abc import Mapping

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from adanet_keras.data.coded import Values
from adanet_keras.data.examples import Examples
from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.ensemble.lowering import lowered

_FEWEST_ROWS, _MOST_ROWS = 8, 512
# A call's largest tensor should hold about this many values, which then stay in the cache.
_VALUES_PER_CALL = 2**22


class Predictor:
    """Runs an ensemble on examples. It traces once, for any number of rows."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._targets = ensemble.encoder.schema.targets
        inputs = ensemble.encoder.stacked_inputs()
        self._keys = list(inputs)
        logits = lowered(ensemble).logits(ensemble.encoder.features(inputs))
        outputs = [logits, *ensemble.predictions(logits).values()]
        # The graph does not keep the model's look-up tables alive.
        model = self._model = keras.Model(list(inputs.values()), outputs, name="adanet")
        self._graph = tf.function(
            lambda *tensors: model(list(tensors), training=False), autograph=False
        ).get_concrete_function(*(tf.TensorSpec(x.shape, x.dtype) for x in inputs.values()))
        self._step = int(
            np.clip(_VALUES_PER_CALL // _widest(self._graph.graph), _FEWEST_ROWS, _MOST_ROWS)
        )

    def run(self, examples: Examples) -> list[np.ndarray]:
        """Returns the logits, followed by the `outputs`."""
        parts = []
        for start in range(0, len(examples), self._step):
            rows = slice(start, start + self._step)
            tensors = (_tensor(examples.features, key, rows) for key in self._keys)
            parts.append([each.numpy() for each in self._graph(*tensors)])
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def logits(self, examples: Examples) -> np.ndarray:
        return self.run(examples)[0]

    def outputs(self, examples: Examples) -> list[np.ndarray]:
        """Returns each label's class probabilities or values, [rows, classes or 1]."""
        return self.run(examples)[1:]

    def labels(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        """Returns each label's predictions, in its own type and spelling."""
        return [
            target.decode(output.argmax(axis=1)) if target.classes else output[:, 0]
            for target, output in zip(self._targets, outputs, strict=True)
        ]

    def frame(self, examples: Examples) -> pd.DataFrame:
        """Returns `prediction` and `probability_CLASS` columns; with several labels, prefixed."""
        outputs = self.outputs(examples)
        columns = [] if examples.names is None else [("file", examples.names)]
        for target, labels, output in zip(
            self._targets, self.labels(outputs), outputs, strict=True
        ):
            prefix = f"{target.name}_" if len(outputs) > 1 else ""
            columns.append((f"{prefix}prediction", labels))
            for index, name in enumerate(target.classes):
                columns.append((f"{prefix}probability_{name}", output[:, index]))
        names, values = zip(*columns, strict=True)
        return pd.DataFrame(dict(enumerate(values))).set_axis(names, axis=1)


def _tensor(features: Mapping[str, Values], key: str | tuple[str, ...], rows: slice) -> tf.Tensor:
    """These rows of one column, or of several side by side."""
    if isinstance(key, str):
        return tf.constant(features[key][rows])
    return tf.constant(np.array([features[name][rows] for name in key]).T)


def _widest(graph: tf.Graph) -> int:
    """The most values that any tensor holds for each row."""
    shapes = (tensor.shape for op in graph.get_operations() for tensor in op.outputs)
    open_ended = (shape for shape in shapes if shape.rank and not shape.is_fully_defined())
    return max(math.prod(size or 1 for size in shape) for shape in open_ended)
