"""An ensemble as one traced function, and its predictions as people want them."""

import math

import numpy as np
import pandas as pd
import tensorflow as tf

from adanet_keras.data.examples import Examples
from adanet_keras.encoding.encoder import raw_model
from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.ensemble.lowering import lowered

_FEWEST_ROWS, _MOST_ROWS = 8, 512
# A call's largest tensor should hold about this many values, which then stay in the cache.
_VALUES_PER_CALL = 2**22


class Predictor:
    """Runs an ensemble on examples. It traces once, for any number of rows."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._targets = ensemble.encoder.schema.targets
        inputs = ensemble.encoder.inputs()
        logits = lowered(ensemble).logits(ensemble.encoder.features(inputs))
        self._model = raw_model(inputs, [logits, *ensemble.predictions(logits).values()], "adanet")
        # An argument costs more than a small op, so columns of one type travel as one tensor.
        packs: dict[tuple[str, str], list[str]] = {}
        for name, tensor in inputs.items():
            packs.setdefault((tensor.dtype, name if tensor.ndim > 1 else ""), []).append(name)
        self._packs = list(packs.values())
        signature = [
            tf.TensorSpec((len(pack), *inputs[pack[0]].shape), inputs[pack[0]].dtype)
            for pack in self._packs
        ]
        function = tf.function(self._call, input_signature=signature, autograph=False)
        self._graph = function.get_concrete_function()
        self._step = int(
            np.clip(_VALUES_PER_CALL // _widest(self._graph.graph), _FEWEST_ROWS, _MOST_ROWS)
        )

    def run(self, examples: Examples) -> list[np.ndarray]:
        """Returns the logits, followed by the `outputs`."""
        features, parts = examples.features, []
        for start in range(0, len(examples), self._step):
            rows = slice(start, start + self._step)
            packed = (np.array([features[name][rows] for name in p]) for p in self._packs)
            parts.append([each.numpy() for each in self._graph(*map(tf.constant, packed))])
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

    def _call(self, *tensors: tf.Tensor) -> list[tf.Tensor]:
        columns: dict[str, tf.Tensor] = {}
        for pack, tensor in zip(self._packs, tensors, strict=True):
            columns.update(zip(pack, tf.unstack(tensor), strict=True))
        return self._model(columns, training=False)


def _widest(graph: tf.Graph) -> int:
    """The most values that any tensor holds for each row."""
    shapes = (tensor.shape for op in graph.get_operations() for tensor in op.outputs)
    open_ended = (shape for shape in shapes if shape.rank and not shape.is_fully_defined())
    return max(math.prod(size or 1 for size in shape) for shape in open_ended)
