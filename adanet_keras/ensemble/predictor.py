"""An ensemble as one traced function, and its predictions as people want them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import tensorflow as tf

from adanet_keras.data.examples import Examples
from adanet_keras.encoding.encoder import raw_model
from adanet_keras.ensemble.ensemble import Ensemble

_ROWS_PER_CALL = 512


class Predictor:
    """Runs an ensemble on examples. It traces once, for any number of rows."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._targets = ensemble.encoder.schema.targets
        inputs = ensemble.encoder.inputs()
        logits = ensemble.logits(ensemble.encoder.features(inputs))
        self._model = raw_model(inputs, [logits, *ensemble.predictions(logits).values()], "adanet")
        self._names = list(inputs)
        signature = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in inputs.values()]
        function = tf.function(self._call, input_signature=[signature], autograph=False)
        self._graph = function.get_concrete_function()

    def logits(self, examples: Examples) -> np.ndarray:
        return self._run(examples.features)[0]

    def outputs(self, examples: Examples) -> list[np.ndarray]:
        """Returns each label's class probabilities or values, [rows, classes or 1]."""
        return self._run(examples.features)[1:]

    def labels(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        """Returns each label's predictions, in its own type and spelling."""
        return [
            target.decode(output.argmax(axis=1)) if target.classes else output[:, 0]
            for target, output in zip(self._targets, outputs, strict=True)
        ]

    def frame(self, examples: Examples) -> pd.DataFrame:
        """Returns `prediction` and `probability_CLASS` columns, after LABEL_ if there are several."""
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

    def _call(self, columns: list[tf.Tensor]) -> list[tf.Tensor]:
        return self._model(dict(zip(self._names, columns, strict=True)), training=False)

    def _run(self, features: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        columns = [features[name] for name in self._names]
        parts = [
            self._graph([tf.constant(each[start : start + _ROWS_PER_CALL]) for each in columns])
            for start in range(0, len(columns[0]), _ROWS_PER_CALL)
        ]
        return [np.concatenate([t.numpy() for t in each]) for each in zip(*parts, strict=True)]
