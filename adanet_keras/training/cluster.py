"""Folds on a Dask cluster. Dask moves the data and reruns the jobs of a worker that dies."""

import ctypes
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_keras.errors import InputError
from adanet_keras.subnetworks.member import Member
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.training.executor import Executor, Submit
from adanet_keras.training.loop import assign
from adanet_keras.training.trainer import CancelledError, Fit, Job, Trainer

# How long a scheduler may be silent, or have no worker.
PATIENCE_SECONDS = 20.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.

_trainers: dict[str, Trainer] = {}  # On a worker: the current iteration's, with its traces.


class Cluster(Executor):
    """Runs one job for each thread of the workers at a scheduler's address."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(
                '--scheduler needs the extra `dask`: run pip install ".[dask]" in a clone of the '
                "project."
            ) from None
        self._address, self._dask = address, distributed
        self._sent: dict[str, Any] = {}
        with self._reaching():
            self._client = distributed.Client(
                address, timeout=PATIENCE_SECONDS, set_as_default=False
            )
            try:
                self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
                self._client.run(_prepare_worker)
                self.workers = sum(self._client.nthreads().values())
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=5)

    @contextmanager
    def session(self, sample: Sample) -> Iterator[Submit]:
        features = {name: sample.features[name] for name in sample.encoder.specs}
        # A new Encoder, without the Keras models that the old one has cached.
        data = replace(sample, encoder=replace(sample.encoder), features=features, members={})
        with self._reaching():
            sent_data = self._send("", data)
            models = [self._send(name, member) for name, member in sample.members.items()]
        self._sent = {name: self._sent[name] for name in ("", *sample.members)}
        weights = [member.weight for member in sample.members.values()]
        arguments = uuid.uuid4().hex, sent_data, models, weights, sample.bias
        trainer = Trainer(sample)
        with ThreadPoolExecutor(self.workers) as pool:
            try:
                yield lambda job: pool.submit(self._run, trainer, arguments, job)
            finally:
                trainer.cancelled.set()

    def _send(self, name: str, value: Any) -> Any:
        """Sends a value to every worker, once."""
        if name not in self._sent:
            self._sent[name] = self._client.scatter(
                value, broadcast=True, hash=False, timeout=PATIENCE_SECONDS
            )
        return self._sent[name]

    def _run(self, trainer: Trainer, arguments: tuple[Any, ...], job: Job) -> Fit:
        """Weights come back without their model, which is built here from the same seed."""
        if not job.builder.recipe.steps_for(1):
            return trainer.train(job)  # Building such a model is all the work there is.
        with self._reaching():
            future = self._client.submit(_train, job, *arguments, pure=False)
            staffed = time.monotonic()
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=1)
                if trainer.cancelled.is_set():
                    future.cancel()
                    raise CancelledError
                if future.done() or self._has_workers():
                    staffed = time.monotonic()
                elif time.monotonic() > staffed + PATIENCE_SECONDS:
                    raise OSError("no worker is left")
            fit, variables = future.result(timeout=PATIENCE_SECONDS)
        model = trainer.build(job)
        assign(model.variables, variables)
        return replace(fit, model=model)

    def _has_workers(self) -> bool:
        client = self._client
        if client.status != "running":
            return False
        return bool(client.sync(client.scheduler.ncores, callback_timeout=PATIENCE_SECONDS))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        lost = self._dask.client.FutureCancelledError, self._dask.KilledWorker
        try:
            yield
        except (OSError, *lost) as error:
            raise InputError(
                "--scheduler must be a running Dask scheduler with workers. Finished iterations "
                f"are safe, and the same command resumes. Received: {self._address} ({error})"
            ) from error


def _prepare_worker() -> None:
    """Being sent here imports TensorFlow, before any job's clock runs."""
    with suppress(RuntimeError):  # It cannot change once TensorFlow has started.
        tf.config.threading.set_intra_op_parallelism_threads(1)
    # Dask tells glibc to give freed memory straight back, so every tensor of every step would get
    # new pages. These are the values that glibc reaches when left alone.
    with suppress(AttributeError, TypeError):  # Another C library.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**26)


def _train(
    job: Job,
    iteration: str,
    data: Sample,
    members: Sequence[Member],
    weights: Sequence[np.ndarray],
    bias: np.ndarray | None,
) -> tuple[Fit, list[np.ndarray]]:
    if (trainer := _trainers.get(iteration)) is None:
        weighted = [replace(member, weight=w) for member, w in zip(members, weights, strict=True)]
        sample = replace(data, bias=None) if bias is None else data.with_ensemble(weighted, bias)
        _trainers.clear()
        trainer = _trainers[iteration] = Trainer(sample)
    fit = trainer.train(job)
    return replace(fit, model=None), [variable.numpy() for variable in fit.model.variables]
