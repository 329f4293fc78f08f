"""Sets a search up from the data, fresh or resumed, and runs it."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import tensorflow as tf

from adanet_keras.config import Config
from adanet_keras.data.examples import TrainingData
from adanet_keras.data.folds import make_folds
from adanet_keras.data.limits import TOO_LARGE
from adanet_keras.data.options import DataOptions
from adanet_keras.encoding import Encoder
from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.errors import InputError
from adanet_keras.search.budget import Budget
from adanet_keras.search.controller import Controller
from adanet_keras.search.directory import RunDirectory
from adanet_keras.search.events import Listener
from adanet_keras.search.plan import Parts, Plan
from adanet_keras.search.run import Run
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.training.cluster import Cluster
from adanet_keras.training.executor import Executor, Threads


def search(
    data: TrainingData,
    config: Config,
    parts: Parts,
    directory: RunDirectory,
    listeners: Sequence[Listener],
    started: float,
    teacher: Ensemble | None = None,
) -> tuple[Run, Ensemble]:
    """Searches until the budget ends. The time limit counts from `started`, on `time.monotonic`.

    A `teacher` stands in for the ensemble in the first iteration, and lends the run its encoder.
    """
    encoder = teacher.encoder if teacher else Encoder.fit(data.schema, data.examples.features)
    rows = len(data.examples)
    plan = Plan.make(config, parts, encoder, rows)
    reading = {each.name: getattr(config, each.name) for each in dataclasses.fields(DataOptions)}
    fresh = Run(
        data.examples.fingerprint(),
        plan.config.identity() | parts.identity() | {"validation rows": data.validation_rows},
        reading,
        json.loads(json.dumps(data.schema.to_json())),
        rows,
        plan.habits.folds,
    )
    with ExitStack() as stack:
        stack.enter_context(_within_memory())
        executor = stack.enter_context(closing(_executor(config)))
        run = stack.enter_context(directory.claim(fresh))
        start = directory.load(run) if run.iterations else teacher
        sample = _sample(data, start.encoder if start else encoder, plan, run.folds)
        if start:
            sample = sample.with_ensemble(start.members, start.bias)
        for listener in listeners:
            stack.callback(listener.close)
            listener.started(run, data)
        plan = plan.suited_to(sample)
        budget = Budget(plan, started - run.seconds)
        controller = Controller(plan, budget, executor, directory, listeners, run, sample)
        ensemble = controller.search()
        return controller.run, ensemble


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, tf.errors.ResourceExhaustedError) as error:
        raise InputError(f"{TOO_LARGE} Received: a search that exhausted it") from error


def _executor(config: Config) -> Executor:
    return Cluster(config.scheduler) if config.scheduler else Threads(config.workers, config.eager)


def _sample(data: TrainingData, encoder: Encoder, plan: Plan, count: int) -> Sample:
    examples = data.examples
    assert examples.labels is not None
    # Enough held-out rows to weigh members by, and no more than that takes.
    share = float(np.clip(2000 / len(examples), 0.1, 0.2)) * min(1, 500_000 / len(examples))
    folds = make_folds(data, count, plan.config.seed, share)
    weights = examples.weights
    if weights is not None:
        weights = (weights / weights.mean(dtype=np.float64)).astype(np.float32)
    features = encoder.encode(examples.features)
    return Sample(plan.head, encoder, features, examples.labels, weights, folds)
