"""The two models that formats hold: the whole ensemble, and its numeric core."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from adanet_keras.data.schema import Target
from adanet_keras.encoding.encoder import input_names, raw_model
from adanet_keras.ensemble.ensemble import Ensemble, Tensors


def whole_model(ensemble: Ensemble, member_logits: bool) -> keras.Model:
    """Maps raw columns to `prediction` and, for a label with classes, `probabilities`."""
    inputs, targets = ensemble.encoder.inputs(), ensemble.encoder.schema.targets
    tensors = ensemble.member_outputs(ensemble.encoder.features(inputs))
    predictions = ensemble.predictions(ensemble.mixed(tensors)).values()
    outputs = _logits(ensemble, tensors) if member_logits else {}
    for prefix, target, values in zip(prefixes(targets), targets, predictions, strict=True):
        if target.classes:
            outputs[f"{prefix}probabilities"] = values
            outputs[f"{prefix}prediction"] = _label(target, ops.argmax(values, axis=1))
        else:
            outputs[f"{prefix}prediction"] = values[:, 0]
    return raw_model(inputs, outputs, "adanet")


def core_model(ensemble: Ensemble, member_logits: bool) -> keras.Model:
    """Maps the features that members read to `probabilities`, or to a `standardized` value."""
    features, targets = ensemble.encoder.specs, ensemble.encoder.schema.targets
    read = [name for name in features if any(name in m.reads for m in ensemble.members)]
    inputs = {
        name: keras.Input(features[name].shape, dtype=features[name].dtype.name, name=name)
        for name in read or list(features)[:1]
    }
    tensors = ensemble.member_outputs(inputs)
    linked = ensemble.linked(ensemble.mixed(tensors))
    outputs = _logits(ensemble, tensors) if member_logits else {}
    for prefix, target, values in zip(prefixes(targets), targets, linked, strict=True):
        outputs[prefix + ("probabilities" if target.classes else "standardized")] = values
    return keras.Model(inputs, outputs, name="adanet_core")


def prefixes(targets: Sequence[Target]) -> list[str]:
    """Returns what each label's outputs start with: nothing, unless there are several."""
    if len(targets) == 1:
        return [""]
    return [f"{name}_" for name in input_names([target.name for target in targets])]


def specs(model: keras.Model) -> dict[str, tf.TensorSpec]:
    """Returns the model's inputs, with any number of rows."""
    return {key: tf.TensorSpec(t.shape, t.dtype, t.name) for key, t in model.input.items()}


def frozen(model: keras.Model) -> Any:
    """Returns the model as a `tf.function` of one tensor an input, with constant weights."""
    values = [variable.numpy() for variable in model.variables]

    def call(*tensors: tf.Tensor) -> Tensors:
        with keras.StatelessScope(list(zip(model.variables, values, strict=True))):
            return model(dict(zip(model.input, tensors, strict=True)), training=False)

    return tf.function(call, input_signature=list(specs(model).values()), autograph=False)


def _logits(ensemble: Ensemble, tensors: Tensors) -> Tensors:
    return {f"logits_{member.name}": tensors[member.outputs[0]] for member in ensemble.members}


def _label(target: Target, indices: Any) -> Any:
    if not isinstance(target.classes[0], str):
        return ops.take(np.array(target.classes), indices)
    # No class is empty, so none is taken for the token of an unknown word.
    lookup = keras.layers.StringLookup(
        vocabulary=list(target.classes), num_oov_indices=0, oov_token="", invert=True
    )
    return lookup(indices)
