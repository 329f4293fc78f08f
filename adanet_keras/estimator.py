"""The Python front: train, evaluate and predict with one object and one directory."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from adanet_keras.config import Config
from adanet_keras.data.examples import Examples
from adanet_keras.data.loading import load_examples, load_training, stream_examples
from adanet_keras.data.schema import Schema
from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.ensemble.predictor import Predictor
from adanet_keras.ensemble.targets import Scorer, fit_head
from adanet_keras.errors import InputError
from adanet_keras.heads import Head
from adanet_keras.mixture import Ensembler, Strategy
from adanet_keras.reporting.board import Board
from adanet_keras.reporting.console import Console
from adanet_keras.search.directory import RunDirectory
from adanet_keras.search.events import Listener
from adanet_keras.search.plan import Parts
from adanet_keras.search.run import Run
from adanet_keras.search.session import search
from adanet_keras.subnetworks import Generator
from adanet_keras.subnetworks.complexity import Measure

# These say how one file was saved or which part of it to take, which later files need not share.
_PER_FILE = ("encoding", "tfds_split", "max_examples")


class Estimator:
    """Searches for an AdaNet ensemble, keeps it in `model_dir`, and predicts with it.

    Args:
        model_dir: A new or empty directory, or that of a run to resume or use.
        head: The task. By default it follows from the label.
        generator: The search space, or its name.
        ensembler: An ensembler or its name, or a list of them to compete.
        strategy: A strategy or its name, or a list of them to compete.
        complexity: A function of a builder, its model and its context, or a measure's name.
        metrics: Keras metrics to report beside the head's.
        config: The options. Any of them can also be given by name, here or to `train`.
    """

    def __init__(
        self,
        model_dir: str | os.PathLike[str],
        *,
        head: Head | None = None,
        generator: Generator | str | None = None,
        ensembler: Ensembler | str | Sequence[Ensembler] | Sequence[str] = (),
        strategy: Strategy | str | Sequence[Strategy] | Sequence[str] = (),
        complexity: Measure | str | None = None,
        metrics: Sequence[keras.metrics.Metric] = (),
        config: Config | None = None,
        **options: Any,
    ) -> None:
        def objects(name: str, given: Any) -> list[Any]:
            """Returns what was given as objects. Names go to the options."""
            items = [] if given is None else given if isinstance(given, list | tuple) else [given]
            if any(isinstance(item, str) for item in items):
                options[name] = given
                return []
            return list(items)

        self.model_dir = Path(model_dir).expanduser()
        self._parts = Parts(
            head,
            next(iter(objects("generator", generator)), None),
            objects("ensembler", ensembler),
            objects("strategy", strategy),
            next(iter(objects("complexity", complexity)), None),
            metrics,
        )
        if head is not None and head.task in ("binary", "multiclass", "regression", "multilabel"):
            options.setdefault("task", head.task)
        self.config = (config or Config()).updated(options)

    @classmethod
    def load(cls, model_dir: str | os.PathLike[str], **options: Any) -> Self:
        """Opens a trained run. The options say how to read the data that it will be given."""
        estimator = cls(model_dir, **options)
        estimator.ensemble  # noqa: B018 - a missing or damaged run is reported now.
        return estimator

    def train(
        self,
        data: Any,
        label: Any = None,
        *,
        sample_weight: Any = None,
        validation: Any = None,
        listeners: Sequence[Listener] = (),
        **options: Any,
    ) -> Self:
        """Searches, or resumes the search in `model_dir`, until a limit or until F stops falling.

        Args:
            data: A path, `tfds:NAME`, DataFrame, dict of arrays, array, `(x, y)`,
                `tf.data.Dataset`, or a function that returns one.
            label: A column's name, a list of names, or the labels themselves.
            validation: Labelled data to hold out, in place of folds.
            listeners: Are told of each iteration.
            options: Such as `time_limit`; see `Config`.
        """
        started, config = time.monotonic(), self.config.updated(options)
        training = load_training(
            data, label, config, sample_weight=sample_weight, validation=validation
        )
        listeners = [Board(self.model_dir), *listeners]
        if config.quiet:
            _warn(training.notes)
        else:
            listeners.append(Console(config.time_limit))
        for cached in ("run", "ensemble", "_predictor", "_reading"):
            vars(self).pop(cached, None)
        directory = RunDirectory(self.model_dir)
        self.run, self.ensemble = search(
            training, config, self._parts, directory, listeners, started
        )
        return self

    def evaluate(self, data: Any, label: Any = None) -> dict[str, float]:
        """Scores labelled data: `log_loss`, `accuracy` and `auc`, or `rmse`, `mae` and `r2`."""
        examples = load_examples(data, self.schema, self._reading, labelled=True, label=label)
        assert examples.labels is not None
        _warn(examples.notes)
        targets = self.schema.targets
        scorer = Scorer(fit_head(self._parts.head, targets), targets, self._parts.metrics)
        return scorer(self._predictor.logits(examples), examples.labels, examples.weights)

    def predict(self, data: Any) -> np.ndarray | pd.DataFrame:
        """Returns a label for each row; with several labels, a DataFrame with a column each."""
        labels = self._predictor.labels(self._predictor.outputs(self._examples(data)))
        if len(labels) == 1:
            return labels[0]
        names = [target.name for target in self.schema.targets]
        return pd.DataFrame(dict(zip(names, labels, strict=True)))

    def predict_proba(self, data: Any) -> np.ndarray | dict[str, np.ndarray]:
        """Returns [rows, classes] in the order of `classes`; with several labels, a dict."""
        targets = self.schema.targets
        if not any(target.classes for target in targets):
            raise InputError("Probabilities need a label with classes. Received: a regression run")
        pairs = zip(targets, self._predictor.outputs(self._examples(data)), strict=True)
        probabilities = {target.name: output for target, output in pairs if target.classes}
        return probabilities if len(targets) > 1 else probabilities[targets[0].name]

    def predict_frames(self, data: Any) -> Iterator[pd.DataFrame]:
        """Yields predictions and probabilities for a file of any size, a chunk at a time."""
        for examples in stream_examples(data, self.schema, self._reading):
            _warn(examples.notes)
            yield self._predictor.frame(examples)

    def summary(self) -> dict[str, Any]:
        """Returns the members, and every iteration with its candidates."""
        return self.run.summary()

    @property
    def model(self) -> keras.Model:
        """The ensemble as a plain Keras model, from a dict of raw columns to predictions."""
        return self.ensemble.model

    @property
    def schema(self) -> Schema:
        return self.ensemble.encoder.schema

    @property
    def classes(self) -> tuple[Any, ...]:
        """The (first) label's classes."""
        return self.schema.targets[0].classes

    @cached_property
    def run(self) -> Run:
        return Run.read_trained(self.model_dir)

    @cached_property
    def ensemble(self) -> Ensemble:
        return RunDirectory(self.model_dir).load(self.run)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.ensemble)

    @cached_property
    def _reading(self) -> Config:
        """The options for reading, with those of training wherever none is given now."""
        unset = Config()
        inherited = {
            name: value
            for name, value in self.run.reading.items()
            if name not in _PER_FILE and getattr(self.config, name) == getattr(unset, name)
        }
        return self.config.updated(inherited)

    def _examples(self, data: Any) -> Examples:
        examples = load_examples(data, self.schema, self._reading, labelled=False)
        _warn(examples.notes)
        return examples


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)
