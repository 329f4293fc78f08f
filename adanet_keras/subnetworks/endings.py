"""What a user's model puts out, and how that becomes the head's logits."""

import itertools
from typing import Any

import keras
import numpy as np
from keras import ops

from adanet_keras.data.schema import Target
from adanet_keras.errors import InputError
from adanet_keras.subnetworks.sample import run

_PUSH = 50.0
_ROUNDING = 1e-2  # Wide enough for half precision.
_LEAST_PROBABILITY = 1e-7


def find_ending(model: keras.Model, inputs: list[np.ndarray]) -> str:
    """Returns "softmax", "sigmoid", "bounded" (as after a ReLU) or "logits", and spoils the model.

    An activation can hide in an op, a nested model or a custom layer, so this looks at behaviour:
    only a bounded output stays in its range when the last weight is pushed far both ways.
    """
    floats = [w for w in model.weights if "float" in w.dtype and "moving" not in w.name]
    outputs = [run(model, inputs)[0]]
    for weight, push in itertools.product(floats[-1:], (_PUSH, -_PUSH)):
        weight.assign(np.random.default_rng(0).uniform(0.5, 1, weight.shape) * push)
        outputs.append(run(model, inputs)[0])
    values = np.concatenate(outputs).astype(np.float32)
    if values.min() >= 0 and values.max() <= 1 + _ROUNDING:
        return "softmax" if np.allclose(values.sum(1), 1, atol=_ROUNDING) else "sigmoid"
    return "bounded" if values.min() >= -1 else "logits"


def as_logits(outputs: Any, ending: str, targets: tuple[Target, ...], trained: bool) -> Any:
    """Undoes a model's last activation, or the labels' units."""
    if all(target.task == "regression" for target in targets):
        if ending == "logits" and not trained:
            return outputs
        mean, scale = np.array([(each.mean, each.scale) for each in targets], np.float32).T
        return (outputs - mean) / scale
    if trained and any(target.task == "regression" for target in targets):
        raise InputError("A trained model needs labels of one kind. Received: classes and values")
    if ending in ("softmax", "sigmoid"):
        if len(targets) > 1 and (ending == "softmax" or any(len(t.classes) != 2 for t in targets)):
            raise InputError(f"For these labels a model must output logits. Received: a {ending}")
        logits = ops.log(outputs + _LEAST_PROBABILITY)
        if ending == "sigmoid":
            logits -= ops.log(1 - outputs + _LEAST_PROBABILITY)
        outputs = logits
    one_a_class = len(targets) == 1 and len(targets[0].classes) == outputs.shape[1] == 2
    return outputs[:, 1:] - outputs[:, :1] if one_a_class else outputs
