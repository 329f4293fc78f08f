"""Where jobs run. This is the one seam between the search and the machines."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager

from adanet_keras.cores import usable_cores
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.training.replicas import Replicas
from adanet_keras.training.trainer import Fit, Job, Trainer

Submit = Callable[[Job], Future[Fit]]

_TURN_SECONDS = 3e-4


class Executor(ABC):
    """Runs `workers` jobs at a time, each on all of `replicas`."""

    workers: int
    replicas = Replicas()

    @abstractmethod
    def session(self, sample: Sample) -> AbstractContextManager[Submit]:
        """Opens one iteration. Leaving it abandons the jobs that still run."""

    def close(self) -> None:  # noqa: B027
        """Lets go of the machines."""


class Threads(Executor):
    """This machine's cores. A job spends its time in the graph, outside Python's lock."""

    def __init__(self, workers: int | None = None, eager: bool = False) -> None:
        self.workers, self._eager = workers or (1 if eager else usable_cores()), eager
        self._trainer: Trainer | None = None

    @contextmanager
    def session(self, sample: Sample) -> Iterator[Submit]:
        trainer = Trainer(sample, self._eager)
        if self._trainer:
            trainer.inherit(self._trainer)
        self._trainer = trainer
        with _quick_turns(), ThreadPoolExecutor(self.workers) as pool:
            try:
                yield lambda job: pool.submit(trainer.train, job)
            finally:
                trainer.cancelled.set()


class DataParallel(Executor):
    """One fold after another, in the calling thread, so that collectives come in one order."""

    workers = 1

    def __init__(self, replicas: Replicas, eager: bool = False) -> None:
        self.replicas, self._eager = replicas, eager

    @contextmanager
    def session(self, sample: Sample) -> Iterator[Submit]:
        trainer = Trainer(sample, self._eager, self.replicas)

        def submit(job: Job) -> Future[Fit]:
            done: Future[Fit] = Future()
            done.set_result(trainer.train(job))
            return done

        yield submit


@contextmanager
def _quick_turns() -> Iterator[None]:
    """While one thread traces, another's calls would each wait 5 ms for Python's lock."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, _TURN_SECONDS))
    try:
        yield
    finally:
        if usual > _TURN_SECONDS:  # Otherwise the value is the user's, or another search's.
            sys.setswitchinterval(usual)
