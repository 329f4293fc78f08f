"""Sets a search up from the data, fresh or resumed, and runs it."""

import dataclasses
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import tensorflow as tf

from adanet_keras.config import Config
from adanet_keras.data import limits
from adanet_keras.data.examples import TrainingData
from adanet_keras.data.loading import load_training
from adanet_keras.data.options import DataOptions
from adanet_keras.encoding import Encoder
from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.errors import InputError
from adanet_keras.search.budget import Budget
from adanet_keras.search.controller import Controller
from adanet_keras.search.directory import ChiefsDirectory, RunDirectory
from adanet_keras.search.events import Listener
from adanet_keras.search.plan import Parts, Plan
from adanet_keras.search.preparation import prepare
from adanet_keras.search.run import Run
from adanet_keras.training.cluster import Cluster
from adanet_keras.training.executor import DataParallel, Executor, Threads
from adanet_keras.training.replicas import Replicas, find_replicas

# How TensorFlow reports a peer that has died or frozen.
_LOST = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnknownError,
    tf.errors.InternalError,
)


@dataclass
class Session:
    """One command's search. Its time limit counts from when it is made."""

    config: Config
    started: float = field(default_factory=monotonic)
    replicas: Replicas = field(init=False)

    def __post_init__(self) -> None:
        self.replicas = find_replicas(self.config.mirrored)

    def read(self, source: Any, label: Any, sample_weight: Any, validation: Any) -> TrainingData:
        config = self.config
        hold = 1e6 * config.stream_above if config.stream_above else limits.usual_hold()
        # Workers cannot read this machine's disk, and a backbone's features are computed once.
        if config.scheduler or config.backbone:
            if config.stream_above:
                raise InputError("stream_above cannot be combined with scheduler or backbone.")
            hold = math.inf
        return load_training(
            source,
            label,
            config,
            sample_weight=sample_weight,
            validation=validation,
            hold=hold,
            deadline=self.started + (config.time_limit or math.inf),
        )

    def search(
        self,
        data: TrainingData,
        parts: Parts,
        model_dir: Path,
        listeners: Sequence[Listener],
        teacher: Ensemble | None = None,
    ) -> tuple[Run, Ensemble]:
        """Searches until the budget ends.

        A `teacher` stands in for the ensemble in the first iteration, and lends its encoder.
        """
        values, limit = data.examples.features, self.config.time_limit
        encoder = teacher.encoder if teacher else Encoder.fit(data.schema, values, limit)
        directory = (RunDirectory if self.replicas.is_chief else ChiefsDirectory)(model_dir)
        with ExitStack() as stack:
            stack.enter_context(self._explaining_faults())
            executor = stack.enter_context(closing(self._executor()))
            streamed = bool(data.remainder)
            plan = Plan.make(self.config, parts, encoder, data.rows, streamed, executor.workers)
            run = stack.enter_context(directory.claim(_fresh_run(data, plan, parts)))
            self._check_agreement(run)
            start = directory.load(run) if run.iterations else teacher
            encoder = start.encoder if start else encoder
            sample = prepare(data, encoder, plan.head, run.folds, plan.config.seed)
            if start:
                sample = sample.with_ensemble(start.members, start.bias)
            for listener in listeners:
                stack.callback(listener.close)
                listener.started(run, data)
            plan = plan.suited_to(sample)
            origin = self.replicas.agreed(self.started - run.seconds)
            deadline = origin + self.replicas.agreed(self.config.time_limit or math.inf)
            budget = Budget(plan, origin, deadline, self.replicas.now)
            controller = Controller(plan, budget, executor, directory, listeners, run, sample)
            ensemble = controller.search()
            return controller.run, ensemble

    def _executor(self) -> Executor:
        config = self.config
        if self.replicas.count > 1:
            if config.scheduler or config.workers:
                raise InputError(
                    "A tf.distribute strategy takes the place of scheduler and workers."
                )
            return DataParallel(self.replicas, config.eager)
        return (
            Cluster(config.scheduler) if config.scheduler else Threads(config.workers, config.eager)
        )

    def _check_agreement(self, run: Run) -> None:
        budget = self.config.time_limit is None, self.config.max_iterations
        if not self.replicas.all_have(
            repr((run.data, run.settings, run.iterations, run.folds, budget))
        ):
            raise InputError(
                "Every worker in TF_CONFIG must have the same data and options and, to resume, a "
                "model_dir that shows the chief's. Received: workers that differ"
            )

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, tf.errors.ResourceExhaustedError) as error:
            raise InputError(f"{limits.TOO_LARGE} Received: a search that exhausted it") from error
        except _LOST as error:
            if self.replicas.count == 1:
                raise
            cause = error.message.rpartition("Collective ops is aborted by: ")[2]
            first_line = cause.strip().partition("\n")[0]
            raise InputError(
                "Every worker in TF_CONFIG must keep running. Finished iterations are safe, and "
                f"the same command on all of them resumes. Received: {first_line:.300}"
            ) from error


def _fresh_run(data: TrainingData, plan: Plan, parts: Parts) -> Run:
    about_data = {"validation rows": data.validation_rows, "streamed": bool(data.remainder)}
    return Run(
        data.fingerprint(),
        plan.config.identity() | parts.identity() | about_data,
        {each.name: getattr(plan.config, each.name) for each in dataclasses.fields(DataOptions)},
        json.loads(json.dumps(data.schema.to_json())),
        data.rows,
        plan.habits.folds,
    )
