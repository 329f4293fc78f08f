"""The Python front: train, evaluate and predict with one object and one directory."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from adanet_keras.config import Config
from adanet_keras.data.examples import Examples, TrainingData
from adanet_keras.data.loading import load_examples, stream_examples
from adanet_keras.data.schema import Schema
from adanet_keras.distillation import Distillation, Students
from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.ensemble.export.exporter import Export, export
from adanet_keras.ensemble.predictor import Predictor
from adanet_keras.ensemble.publishing import check_vacant
from adanet_keras.ensemble.targets import Scorer, fit_head
from adanet_keras.errors import InputError
from adanet_keras.heads import Head
from adanet_keras.mixture import Ensembler, Strategy
from adanet_keras.reporting.assessment import assess
from adanet_keras.reporting.board import Board
from adanet_keras.reporting.console import Console
from adanet_keras.reporting.page import card_html, write_report
from adanet_keras.search.directory import RunDirectory
from adanet_keras.search.events import Listener
from adanet_keras.search.plan import Parts, Plan
from adanet_keras.search.run import RECORD, Run
from adanet_keras.search.session import Session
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
        tensorboard: Whether to write TensorBoard logs in `model_dir`.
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
        tensorboard: bool = True,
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
        self._tensorboard, self._continues = tensorboard, False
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
        """Opens a trained run. `train` then continues it with its stored label and settings.

        The options are those of the constructor, such as how to read the data that it is given.
        """
        estimator = cls(model_dir, **options)
        estimator.ensemble  # noqa: B018 - a missing or damaged run is reported now.
        estimator._continues = True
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
        config = self.config
        if self._continues:
            config, label = self._continuing, self._label(data, label)
        session = Session(config.updated(options))
        self._search(session, session.read(data, label, sample_weight, validation), listeners)
        return self

    def evaluate(self, data: Any, label: Any = None) -> dict[str, float]:
        """Scores labelled data: `log_loss`, `accuracy` and `auc`, or `rmse`, `mae` and `r2`."""
        examples = self._labelled(data, label)
        assert examples.labels is not None
        return self._scorer(self._predictor.logits(examples), examples.labels, examples.weights)

    def predict(self, data: Any) -> np.ndarray | pd.DataFrame:
        """Returns a label for each row; with several labels, a DataFrame with a column each."""
        chunks = [self._predictor.labels(outputs) for outputs in self._outputs(data)]
        labels = [np.concatenate(each) for each in zip(*chunks, strict=True)]
        if len(labels) == 1:
            return labels[0]
        names = [target.name for target in self.schema.targets]
        return pd.DataFrame(dict(zip(names, labels, strict=True)))

    def predict_proba(self, data: Any) -> np.ndarray | dict[str, np.ndarray]:
        """Returns [rows, classes] in the order of `classes`; with several labels, a dict."""
        targets = self.schema.targets
        if not any(target.classes for target in targets):
            raise InputError("Probabilities need a label with classes. Received: a regression run")
        pairs = zip(targets, zip(*self._outputs(data), strict=True), strict=True)
        probabilities = {t.name: np.concatenate(chunks) for t, chunks in pairs if t.classes}
        return probabilities if len(targets) > 1 else probabilities[targets[0].name]

    def predict_frames(self, data: Any) -> Iterator[pd.DataFrame]:
        """Yields predictions and probabilities for a file of any size, a chunk at a time."""
        return map(self._predictor.frame, self._chunks(data))

    def export(
        self,
        path: str | os.PathLike[str],
        format: str = "keras",
        *,
        member_logits: bool = False,
        overwrite: bool = False,
    ) -> Export:
        """Writes the model, if it then runs in the format's own runtime and predicts the same.

        Args:
            format: keras or saved_model, which take raw columns; or litert or onnx, which hold
                the numeric core and describe the encoder in PATH.json.
            member_logits: Whether each member's logits are outputs too.
        """
        path = Path(path).expanduser()
        return export(self.ensemble, self._predictor, path, format, member_logits, overwrite)

    def report(
        self,
        path: str | os.PathLike[str],
        data: Any = None,
        label: Any = None,
        *,
        overwrite: bool = False,
    ) -> Path:
        """Writes one HTML page on the search and, given labelled test data, on the predictions."""
        path, assessment = Path(path).expanduser(), None
        check_vacant(path, overwrite)
        if data is not None:
            examples = self._labelled(data, label)
            assessment = assess(self._predictor, self._scorer, examples)
        write_report(path, self.run, assessment)
        return path

    def distill(
        self,
        data: Any,
        model_dir: str | os.PathLike[str],
        max_parameters: int = 20_000,
        *,
        label: Any = None,
        sample_weight: Any = None,
        validation: Any = None,
        test: Any = None,
        time_limit: float | None = None,
    ) -> "Distillation[Estimator]":
        """Trains one small network to follow the ensemble, as a new run in `model_dir`.

        Args:
            data: The data that the ensemble was trained on.
            test: Labelled data that neither has seen, on which to measure the cost in accuracy.
        """
        config = self._continuing
        kept = [*self.run.reading, "seed", "workers", "mirrored", "stream_above", "eager", "quiet"]
        options = {name: getattr(config, name) for name in kept}
        session = Session(Config(time_limit=time_limit, max_iterations=1, **options))
        if test is not None:
            teacher_scores = self.evaluate(test)
        training = session.read(data, self._label(data, label), sample_weight, validation)
        # These two wrap the search space in a generator that cannot restore its designs.
        bare = config.updated({"iteration_steps": None, "distillation": None})
        plan = Plan.make(bare, self._parts, self.ensemble.encoder, self.run.rows)
        students = Students.of(self.run, plan.generator, training.schema, max_parameters)
        student = Estimator(
            model_dir,
            head=self._parts.head,
            generator=students,
            metrics=self._parts.metrics,
            tensorboard=self._tensorboard,
            config=session.config,
        )
        student._search(session, training, (), self.ensemble)
        if test is None:
            teacher_scores = self.run.iterations[-1].metrics
        scores = student.run.iterations[-1].metrics if test is None else student.evaluate(test)
        sizes = (each.run.iterations[-1].parameters for each in (self, student))
        scored_on = "validation" if test is None else "test"
        return Distillation(student, scored_on, teacher_scores, scores, *sizes)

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

    @property
    def _scorer(self) -> Scorer:
        targets = self.schema.targets
        return Scorer(fit_head(self._parts.head, targets), targets, self._parts.metrics)

    @cached_property
    def _reading(self) -> Config:
        return self.config.inheriting(
            {k: v for k, v in self.run.reading.items() if k not in _PER_FILE}
        )

    @property
    def _continuing(self) -> Config:
        return self.config.inheriting(self.run.reading | self.run.settings)

    def _label(self, data: Any, given: Any) -> Any:
        """Returns the run's label columns if none is given and the data may hold them."""
        if given is None and isinstance(data, str | os.PathLike | pd.DataFrame | Mapping):
            return [target.name for target in self.schema.targets]
        return given

    def _search(
        self,
        session: Session,
        data: TrainingData,
        listeners: Sequence[Listener],
        teacher: Ensemble | None = None,
    ) -> None:
        logs = self._tensorboard and session.replicas.is_chief
        listeners = [Board(self.model_dir), *listeners] if logs else [*listeners]
        if session.config.quiet:
            _warn(data.notes)
        else:
            listeners.append(Console(session.config.time_limit))
        for cached in ("run", "ensemble", "_predictor", "_reading"):
            vars(self).pop(cached, None)
        self.run, self.ensemble = session.search(
            data, self._parts, self.model_dir, listeners, teacher
        )

    def _labelled(self, data: Any, label: Any) -> Examples:
        examples = load_examples(data, self.schema, self._reading, labelled=True, label=label)
        _warn(examples.notes)
        return examples

    def _chunks(self, data: Any) -> Iterator[Examples]:
        for examples in stream_examples(data, self.schema, self._reading):
            _warn(examples.notes)
            yield examples

    def _outputs(self, data: Any) -> Iterator[list[np.ndarray]]:
        return map(self._predictor.outputs, self._chunks(data))

    def _repr_html_(self) -> str | None:
        """Shows a trained run in a notebook."""
        if (self.model_dir / RECORD).is_file() and (run := Run.read(self.model_dir)).iterations:
            return card_html(run)
        return None

    def __repr__(self) -> str:
        return f"Estimator({str(self.model_dir)!r})"


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)
