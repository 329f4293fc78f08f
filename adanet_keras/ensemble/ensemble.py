"""The trained ensemble, and the Keras models that it assembles from stock layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import ops

from adanet_keras.encoding.encoder import Encoder, raw_model
from adanet_keras.ensemble.targets import head_for
from adanet_keras.errors import InputError
from adanet_keras.subnetworks.member import Member

Tensors = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """An encoder, members in the order in which they joined, and a bias."""

    encoder: Encoder
    members: Sequence[Member]
    bias: np.ndarray

    @cached_property
    def model(self) -> keras.Model:
        """Maps raw columns to probabilities or values; with several labels, a dict of them."""
        inputs = self.encoder.inputs()
        predictions = self.predictions(self.logits(self.encoder.features(inputs)))
        outputs = predictions if len(predictions) > 1 else next(iter(predictions.values()))
        return raw_model(inputs, outputs, "adanet")

    def member_model(self, name: str, last_layer: bool = False) -> keras.Model:
        """Maps raw columns to one member's logits, or to its last hidden layer."""
        members = {member.name: member for member in self.members}
        if name not in members:
            raise InputError(f"A member must be one of {list(members)}. Received: {name!r}")
        inputs = self.encoder.inputs()
        outputs = self.member_outputs(self.encoder.features(inputs))
        return raw_model(inputs, outputs[members[name].outputs[-last_layer]], f"{name}_alone")

    def member_outputs(self, features: Mapping[str, Any]) -> Tensors:
        """Returns the features with every member's logits and hidden layers added."""
        tensors = dict(features)
        for member in self.members:
            member.model.name = member.name
            outputs = member.model([tensors[name] for name in member.reads])
            tensors.update(zip(member.outputs, keras.tree.flatten(outputs), strict=True))
        return tensors

    def logits(self, features: Mapping[str, Any]) -> Any:
        """Returns Σⱼ wⱼ·hⱼ plus the bias, from symbolic features."""
        return self.mixed(self.member_outputs(features))

    def mixed(self, outputs: Tensors) -> Any:
        """Returns the logits, from what `member_outputs` gave."""
        terms = [_term(m, outputs[m.mixed_output]) for m in self.members if m.weight.any()]
        if not terms:
            # No member helped, so the model is its bias, once for each row.
            feature = ops.cast(next(iter(outputs.values())), "float32")
            rows = ops.sum(ops.zeros_like(feature), axis=tuple(range(1, len(feature.shape))))
            terms = [ops.expand_dims(rows, 1)]
        return sum(terms[1:], terms[0]) + self.bias.astype(np.float32)

    def linked(self, logits: Any) -> list[Any]:
        """Returns each label's class probabilities, or its standardised value."""
        parts = head_for(self.encoder.schema.targets).parts()
        return [head.link(logits[:, own] if len(parts) > 1 else logits) for head, own in parts]

    def predictions(self, logits: Any) -> Tensors:
        """Returns each label's class probabilities, or its value in its own units."""
        predictions = {}
        for target, linked in zip(self.encoder.schema.targets, self.linked(logits), strict=True):
            if target.task == "regression":
                # float32 cannot hold a small spread around a large mean.
                scale, mean = np.array([[target.scale], [target.mean]])
                linked = ops.cast(linked, "float64") * scale + mean
            predictions[target.name] = linked
        return predictions


def _term(member: Member, output: Any) -> Any:
    if member.weight.ndim < 2:
        return output * np.atleast_1d(member.weight).astype(np.float32)
    layer = keras.layers.Dense(member.weight.shape[1], use_bias=False, name=f"{member.name}_weight")
    term = layer(output)
    layer.set_weights([member.weight])
    return term
