"""From examples to the sample that candidates train on: split, encoded and, if need be, spooled."""

import warnings
from dataclasses import replace

import numpy as np

from adanet_keras.data.examples import Examples, Remainder, TrainingData
from adanet_keras.data.folds import make_folds, may_train
from adanet_keras.data.spool import Spool
from adanet_keras.encoding import Encoder
from adanet_keras.heads import Head
from adanet_keras.subnetworks.sample import Sample

_MOST_NOTES = 5


def prepare(data: TrainingData, encoder: Encoder, head: Head, count: int, seed: int) -> Sample:
    """Returns the sample, with up to `count` folds."""
    examples = data.examples
    assert examples.labels is not None
    # Enough held-out rows to weigh members by, and no more than that takes.
    most = min(50_000, max(2_000_000 // head.outputs, 10 * head.outputs))
    share = min(float(np.clip(2000 / len(examples), 0.1, 0.2)), most / len(examples))
    folds = make_folds(data, count, seed, share)
    features, weights = encoder.encode(examples.features), _weights(examples, examples)
    sample = Sample(head, encoder, features, examples.labels, weights, folds)
    return _streaming(sample, examples, data.remainder) if data.remainder else sample


def _streaming(sample: Sample, examples: Examples, remainder: Remainder) -> Sample:
    """Adds the stream of every training row, in the sample or not."""
    (fold,) = sample.folds
    own = _arrays(sample.features, sample.labels, sample.weights)
    stream = Spool(own, len(fold.train) + remainder.rows)
    stream.append({name: values[fold.train] for name, values in own.items()})
    held_out = examples.take(fold.held_out)
    notes: list[str] = []
    for chunk in remainder.read():
        notes += chunk.notes
        if not (allowed := may_train(chunk, held_out)).all():
            chunk = chunk.take(allowed)
        assert chunk.labels is not None
        features = sample.encoder.encode(chunk.features)
        stream.append(_arrays(features, chunk.labels, _weights(chunk, examples)))
    for note in list(dict.fromkeys(notes))[:_MOST_NOTES]:
        warnings.warn(f"In a chunk outside the sample: {note}", stacklevel=2)
    fold = replace(fold, streamed=stream.rows - len(fold.train))
    return replace(sample, folds=[fold], stream=stream)


def _arrays(
    features: dict[str, np.ndarray], labels: np.ndarray, weights: np.ndarray | None
) -> dict[str, np.ndarray]:
    return features | {"labels": labels} | ({} if weights is None else {"weights": weights})


def _weights(examples: Examples, sampled: Examples) -> np.ndarray | None:
    """Scales weights so that the sampled rows' have a mean of 1."""
    if sampled.weights is None:
        return None
    weights = np.ones(len(examples)) if examples.weights is None else examples.weights
    return (weights / sampled.weights.mean(dtype=np.float64)).astype(np.float32)
