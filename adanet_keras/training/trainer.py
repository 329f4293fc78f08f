"""The one trainer: a candidate and a fold in, the best checkpoint and its held-out logits out."""

import contextlib
import math
import random
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import keras
import numpy as np

from adanet_keras.errors import InputError
from adanet_keras.subnetworks.builder import BuildContext, Builder
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.training.feed import Feed, make_feed
from adanet_keras.training.loop import Advance, Loop, assign
from adanet_keras.training.replicas import Replicas
from adanet_keras.training.schedule import Schedule

# Building and tracing are Python. Threads that do them at once take longer than in turn.
_BUILDING = threading.RLock()


@dataclass(frozen=True)
class Job:
    """One fold of one candidate. Its seed is drawn beforehand, so where it runs does not matter.

    Attributes:
        seconds: The longest that it should take.
    """

    candidate: str
    builder: Builder
    fold: int
    seed: int
    seconds: float = math.inf


@dataclass(frozen=True)
class Checkpoint:
    """A point on a learning curve."""

    step: int
    training_loss: float
    held_out_loss: float


@dataclass(frozen=True)
class Fit:
    """A fold's model, at its best checkpoint. `best` is None if no checkpoint was finite."""

    model: keras.Model
    held_out_logits: np.ndarray
    curve: tuple[Checkpoint, ...]
    best: Checkpoint | None
    seconds: float
    step_seconds: float

    @property
    def steps(self) -> int:
        return self.curve[-1].step


class CancelledError(Exception):
    """The search no longer wants this job's result."""


class Trainer:
    """Runs one iteration's jobs, from any number of threads."""

    def __init__(
        self, sample: Sample, eager: bool = False, replicas: Replicas | None = None
    ) -> None:
        self.sample, self._eager, self._replicas = sample, eager, replicas or Replicas()
        self.cancelled = threading.Event()
        self._now = self._replicas.now
        self._idle_loops: dict[Hashable, list[Loop]] = defaultdict(list)
        self._traced: dict[Hashable, Loop] = {}
        self._keys: dict[str, Hashable] = {}

    def inherit(self, earlier: "Trainer") -> None:
        """Takes over the members' loops, since the next candidates are often much like them."""
        for name, key in earlier._keys.items():
            if name in self.sample.members:
                self._keys[name], self._idle_loops[key] = key, earlier._idle_loops[key][:1]
        self._traced = {k: loop for k, loop in earlier._traced.items() if k in self._idle_loops}

    def train(self, job: Job) -> Fit:
        started = self._now()
        fold = self.sample.folds[job.fold]
        recipe, model = job.builder.recipe, self.build(job)
        if not (recipe.steps_for(fold.size) and model.trainable_variables):
            return self._score(job.builder, model, fold.held_out, started)

        batch_size = min(recipe.batch_size, *(each.size for each in self.sample.folds))
        batch_size += -batch_size % self._replicas.count
        key = self._key(job)
        loop = self._loop(job, key, batch_size)
        loop.load(model, recipe)
        stepping = self._now()
        shuffling = np.random.default_rng([job.seed, 1])
        feed = make_feed(self.sample, job.fold, loop.rows_of, batch_size, recipe.bagging, shuffling)
        # Tracing comes out of the job's time, but never takes more than a third of it.
        deadline = max(started + job.seconds, stepping + job.seconds * 2 / 3)
        deadline = min(deadline, stepping + (recipe.seconds or math.inf))
        curve, best, state = self._descend(job, loop, feed, Schedule(recipe, fold.size, deadline))
        ended = self._now()
        self._idle_loops[key].append(loop)
        assign(model.variables, state.variables)
        logits = state.held_out_logits.numpy()
        return Fit(model, logits, curve, best, self._now() - started, ended - stepping)

    def _key(self, job: Job) -> Hashable:
        """Returns what the jobs that can take turns on one loop have in common."""
        key = job.builder.graph_key()
        if key is None or self._eager or self._replicas.count > 1:
            return job.candidate
        self._keys[job.candidate] = key
        return key

    def _loop(self, job: Job, key: Hashable, batch_size: int) -> Loop:
        """A loop trains its own copy of the model, so that its graph can serve later folds."""
        with contextlib.suppress(IndexError):
            return self._idle_loops[key].pop()
        with _BUILDING:
            busy = self._traced.get(key)
            loop = (busy and busy.twin()) or self._trace(job, batch_size)
            if job.builder.shares_graph:
                self._traced[key] = loop
        loop.warm_up(batch_size)
        return loop

    def _trace(self, job: Job, batch_size: int) -> Loop:
        with self._replicas.scope():
            loop = Loop(job.builder, self.build(job), self.sample, self._replicas, self._eager)
        loop.trace(batch_size)
        return loop

    def _descend(
        self, job: Job, loop: Loop, feed: Feed, schedule: Schedule
    ) -> tuple[tuple[Checkpoint, ...], Checkpoint | None, Advance]:
        held_out = self.sample.folds[job.fold].held_out
        patience = job.builder.recipe.patience or math.inf
        curve: list[Checkpoint] = []
        best, best_state, total, counted, stale = None, None, 0.0, 0, 0
        now = self._now()
        while schedule.done < schedule.steps and stale < patience:
            if self.cancelled.is_set():
                raise CancelledError
            rates, is_checkpoint = schedule.take(feed.left, now)
            scored = held_out if is_checkpoint else held_out[:1]
            state = loop.advance(*feed.take(len(rates)), rates, scored)
            total += state.training_loss.numpy().item()
            before, now = now, self._now()
            schedule.record(len(rates), now - before)
            if not is_checkpoint:
                continue
            loss = state.held_out_loss.numpy().item()
            curve.append(Checkpoint(schedule.done, total / (schedule.done - counted), loss))
            if not math.isfinite(loss + total):
                break
            total, counted, stale = 0.0, schedule.done, stale + 1
            if best is None or loss < best.held_out_loss:
                best, best_state, stale = curve[-1], state, 0
        return tuple(curve), best, best_state or state

    def _score(self, builder: Builder, model: keras.Model, rows: np.ndarray, started: float) -> Fit:
        """Makes the Fit of a model that needs no steps."""
        logits = builder.predict(model, [self.sample.feature(x.name)[rows] for x in model.inputs])
        loss = self.sample.mean_loss(logits, rows)
        point = Checkpoint(0, loss, loss)
        best = point if math.isfinite(loss) else None
        return Fit(model, logits, (point,), best, self._now() - started, 0.0)

    def build(self, job: Job) -> keras.Model:
        """Returns the job's model before training, the same wherever it is built."""
        # Replicas must all build one model, so none may cut the work short by its own clock.
        deadline = time.monotonic() + job.seconds if self._replicas.count == 1 else math.inf
        context = BuildContext(self.sample, self.sample.folds[job.fold], job.seed, deadline)
        with _seeded(job.seed) if job.builder.builds_in_turn else contextlib.nullcontext():
            model = job.builder.build(context)
        shape, wanted = model.outputs[0].shape[1:], (self.sample.head.outputs,)
        if shape != wanted:
            raise InputError(
                f"A candidate must output logits of shape {wanted} a row. "
                f"Received: {shape} from {job.builder.name}"
            )
        return model


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras seeds initializers and dropout from Python's generator, which all threads share."""
    with _BUILDING:
        outside = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(outside)
