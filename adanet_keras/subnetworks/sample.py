"""The encoded rows that candidates train on, and what the frozen members make of them."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from adanet_keras.data.folds import Fold
from adanet_keras.data.spool import Spool
from adanet_keras.encoding import Encoder
from adanet_keras.errors import InputError
from adanet_keras.heads import Head
from adanet_keras.subnetworks.member import Member

_VALUES_PER_CALL = 2**18


@dataclass(frozen=True, eq=False)
class Sample:
    """Features, labels and folds, with the ensemble so far.

    Attributes:
        weights: Row weights with a mean of 1, or None.
        features: The encoder's features. Members' outputs join them when first asked for, so a
            frozen member runs once.
        bias: The ensemble's bias, or None before there is an ensemble.
        stream: Every training row, if the rows here are only a sample of them.
    """

    head: Head
    encoder: Encoder
    features: dict[str, np.ndarray]
    labels: np.ndarray
    weights: np.ndarray | None
    folds: Sequence[Fold]
    members: Mapping[str, Member] = field(default_factory=dict)
    bias: np.ndarray | None = None
    stream: Spool | None = None
    _tensors: dict[int, tuple[np.ndarray, tf.Tensor]] = field(init=False, default_factory=dict)

    def with_ensemble(self, members: Sequence[Member], bias: np.ndarray) -> Self:
        """Returns the sample for the next iteration, without the outputs of members that left."""
        wanted = {*self.encoder.specs, *(name for m in members for name in m.outputs)}
        features = {name: each for name, each in self.features.items() if name in wanted}
        later = replace(self, features=features, members={m.name: m for m in members}, bias=bias)
        kept = self._tensors.keys() & map(id, features.values())
        later._tensors.update({key: self._tensors[key] for key in kept})
        return later

    def windows(self, blocks: np.ndarray) -> Iterator[Self]:
        """Yields the rows in these blocks of the stream, as one sample after another."""
        assert self.stream is not None
        for arrays in self.stream.windows(blocks):
            labels, weights = arrays.pop("labels"), arrays.pop("weights", None)
            yield replace(self, features=arrays, labels=labels, weights=weights)

    def tensor(self, array: np.ndarray) -> tf.Tensor:
        """Returns one of this sample's arrays as a tensor, which all candidates share."""
        with _RUNNING:
            if id(array) not in self._tensors:
                self._tensors[id(array)] = array, tf.constant(array)  # Kept, it keeps its id.
        return self._tensors[id(array)][1]

    @cached_property
    def held_out(self) -> np.ndarray:
        """Every held-out row, fold by fold: the order of held-out logits."""
        return np.concatenate([fold.held_out for fold in self.folds])

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def mean_loss(self, logits: np.ndarray, rows: np.ndarray) -> float:
        """Returns the weighted mean loss of these rows' logits."""
        return float(np.mean(self.losses(logits, rows)))

    def losses(self, logits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        losses = self.head.loss(tf.constant(logits, tf.float32), tf.constant(self.labels[rows]))
        return losses.numpy() * (1 if self.weights is None else self.weights[rows])

    def feature(self, name: str) -> np.ndarray:
        """Returns an encoder's feature or a member's output, for every row."""
        if name not in self.features:
            owner = next((m for m in self.members.values() if name in m.outputs), None)
            if owner is None:
                known = [*self.encoder.specs]
                known += [output for member in self.members.values() for output in member.outputs]
                raise InputError(f"A feature must be one of {known}. Received: {name!r}")
            return self.output(owner, name)
        return self.features[name]

    def output(self, member: Member, name: str) -> np.ndarray:
        """Returns one output of a member or a trained candidate, for every row."""
        if len(self.folds) > 1:
            raise InputError(
                "Links to members, residual training, distillation, matrix weights and solving on "
                "the training rows need `folds=1`: with more, every member has seen the other "
                f"folds' held-out rows. Received: {len(self.folds)} folds"
            )
        with _RUNNING:
            if name not in self.features:
                outputs = run(member.model, [self.feature(each) for each in member.reads])
                self.features.update(zip(member.outputs, outputs, strict=True))
        return self.features[name]

    @cached_property
    def ensemble_logits(self) -> np.ndarray:
        """The ensemble's logits on every row; zeros before there is an ensemble."""
        logits = np.zeros((len(self.labels), self.head.outputs), np.float32)
        for member in self.members.values():
            logits += member.share(self.feature(member.mixed_output))
        return logits if self.bias is None else logits + self.bias.astype(np.float32)

    @cached_property
    def held_out_logits(self) -> np.ndarray:
        """The ensemble's logits on the rows of `held_out`, from models that did not see them."""
        assert self.bias is not None
        logits = np.tile(self.bias, (len(self.held_out), 1))
        for member in self.members.values():
            logits += member.share(self.held_out_output(member, member.mixed_output))
        return logits

    def held_out_output(self, member: Member, name: str) -> np.ndarray:
        if name == member.outputs[0]:
            return member.held_out_logits
        return self.output(member, name)[self.held_out]


_RUNNING = threading.RLock()


def rows_per_call(inputs: Sequence[np.ndarray]) -> int:
    """How many rows to put through a model at once, so that its activations stay small."""
    return int(np.clip(_VALUES_PER_CALL // sum(each[0].size for each in inputs), 64, 2048))


def run(model: keras.Model, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Returns each of a model's outputs for these rows, in inference mode."""
    step = rows_per_call(inputs)
    parts = [
        keras.tree.flatten(model([each[start : start + step] for each in inputs], training=False))
        for start in range(0, len(inputs[0]), step)
    ]
    return [np.concatenate(each) for each in zip(*parts, strict=True)]
