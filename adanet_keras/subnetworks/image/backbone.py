"""A user's pretrained model as a frozen encoder that every member shares."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from adanet_keras.encoding import ImageEncoding
from adanet_keras.encoding.table import joined
from adanet_keras.errors import InputError
from adanet_keras.subnetworks.builder import BuildContext, Builder
from adanet_keras.subnetworks.generator import SearchState
from adanet_keras.subnetworks.member import Member
from adanet_keras.subnetworks.mixed.network import JointNetwork
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.shortlist import Shortlist

_FEATURE = "backbone"
_ROWS_PER_CALL = 32


@dataclass(frozen=True)
class _Probe(JointNetwork):
    """Trains on the backbone's features. Given the `backbone`, its member holds that too."""

    backbone: keras.Model | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return f"backbone_{self.layers}x{self.width}" if self.layers else "backbone_linear"

    def settings(self) -> dict[str, Any]:
        """Leaves out where the features are, which changes as members join and leave."""
        return {name: value for name, value in super().settings().items() if name != "pretrained"}

    def merge(self, models: Sequence[keras.Model], context: BuildContext) -> keras.Model:
        probe = super().merge(models, context)
        if self.backbone is None:
            return probe
        whole = BuildContext(context.sample, context.fold, 0)
        features = _features(self.backbone, whole)
        inputs = [features if t.name == _FEATURE else whole.input(t.name) for t in probe.inputs]
        logits, *hidden = keras.tree.flatten(probe(inputs))
        return whole.model(logits, [features, *hidden])


_DESIGNS = (
    _Probe(layers=0, dropout=0.2, weight_decay=0.3, learning_rate=0.005, epochs=15),
    _Probe(layers=1, width=256, dropout=0.4, weight_decay=0.3, learning_rate=0.005, epochs=15),
    _Probe(layers=2, width=128, dropout=0.2, weight_decay=0.3, learning_rate=0.005, epochs=15),
)


class Backbone(Shortlist):
    """Searches for dense networks on a pretrained model's features, and on any other columns.

    The model sees each training image once. The first member holds it and gives its features as a
    hidden layer, which later members read, so it also runs only once in a prediction.

    Args:
        model: A Keras model or its `.keras` file. It takes float pixels from 0 to 255, [rows,
            height, width, 1 or 3], and gives one tensor, whose inner axes are averaged away.
    """

    def __init__(self, model: keras.Model | str | os.PathLike[str]) -> None:
        given = model if isinstance(model, keras.Model) else _load(Path(model).expanduser())
        shapes = [[each.shape for each in getattr(given, end, ())] for end in ("inputs", "outputs")]
        if list(map(len, shapes)) != [1, 1] or shapes[0][0][3:] not in ((1,), (3,)):
            raise InputError(
                "A backbone must be a built Functional or Sequential model with one input, [rows, "
                f"height, width, 1 or 3], and one output. Received: {shapes[0]} to {shapes[1]}"
            )
        # A copy has no optimizer, and does not change if the user trains the original further.
        self._model = keras.models.clone_model(given)
        self._model.set_weights(given.get_weights())
        self._model.name, self._model.trainable = _FEATURE, False
        self._computed: tuple[np.ndarray, np.ndarray] | None = None

    def __repr__(self) -> str:
        """Names the weights, so that a run does not resume with other ones."""
        digest = hashlib.sha256()
        for weight in self._model.get_weights():
            digest.update(weight.tobytes())
        return f"Backbone({digest.hexdigest()[:16]})"

    def designs(self, sample: Sample) -> Sequence[JointNetwork]:
        return [replace(design, pretrained=_source(sample)).suited(sample) for design in _DESIGNS]

    def generate(self, state: SearchState) -> Sequence[Builder]:
        started, source = state.now(), _source(state.sample)
        state.sample.features[source] = self._computed_once(state)
        if state.seconds_left is not None:
            left = max(0.0, state.seconds_left - (state.now() - started))
            state = replace(state, seconds_left=left)
        probes: Sequence[Any] = super().generate(state)
        if source != _FEATURE:
            return probes
        return [replace(probe, backbone=self._model) for probe in probes[:1]]

    def _computed_once(self, state: SearchState) -> np.ndarray:
        sample = state.sample
        images = [sample.feature(name) for name in sample.encoder.require(ImageEncoding).names]
        if self._computed is None or self._computed[0] is not sample.labels:
            context = BuildContext(sample, sample.folds[0], 0)
            model = context.model(_features(self._model, context))
            graph = tf.function(lambda x: model(x, training=False), autograph=False)

            def part(start: int) -> np.ndarray:
                rows = [each[start : start + _ROWS_PER_CALL] for each in images]
                return keras.tree.flatten(graph(rows))[0].numpy()

            with ThreadPoolExecutor(state.workers) as pool:
                parts = pool.map(part, range(0, len(sample.labels), _ROWS_PER_CALL))
                self._computed = sample.labels, np.concatenate(list(parts))
        return self._computed[1]


def _source(sample: Sample) -> str:
    """Returns the name of the features: a layer of the member that holds the backbone, if any."""
    holders = (member for member in sample.members.values() if _holds_backbone(member))
    return next((member.hidden[0] for member in holders), _FEATURE)


def _holds_backbone(member: Member) -> bool:
    return any(layer.name == _FEATURE for layer in member.model.layers)


def _features(backbone: keras.Model, context: BuildContext) -> Any:
    """Fits each image column to the backbone's input, and returns one vector a row."""
    _, height, width, channels = backbone.inputs[0].shape
    vectors = []
    for name in context.encoder.require(ImageEncoding).names:
        x = ops.cast(context.input(name), "float32")
        if (size := (height or x.shape[1], width or x.shape[2])) != x.shape[1:3]:
            x = ops.image.resize(x, size)
        if channels != x.shape[3]:
            x = ops.tile(ops.mean(x, axis=3, keepdims=True), (1, 1, 1, channels))
        x = ops.cast(keras.tree.flatten(backbone(x, training=False))[0], "float32")
        inner = tuple(range(1, len(x.shape) - 1))
        vectors.append(ops.mean(x, inner) if inner else x)
    return joined(vectors)


def _load(path: Path) -> keras.Model:
    rule = "backbone must be a .keras file of stock or registered layers"
    if not (path.suffix == ".keras" and path.is_file()):
        raise InputError(f"{rule}. Received: {str(path)!r}, which is no such file")
    try:
        return keras.saving.load_model(path.resolve(), compile=False, safe_mode=True)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{rule}. Received: {str(path)!r} ({str(error)[:300]})") from error
