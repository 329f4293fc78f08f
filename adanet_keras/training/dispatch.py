"""Hands an iteration's folds to the workers, and shares out the time that is left."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from adanet_keras.subnetworks.sample import Sample
from adanet_keras.training.candidate import Candidate
from adanet_keras.training.executor import Executor
from adanet_keras.training.trainer import Fit, Job

# Folds that are this late are given up, unless the search has no ensemble to fall back on.
_GRACE_SECONDS, _GRACE_SHARE = 1.0, 0.05
_SECONDS_PER_TICK = 0.5

Task = tuple[Candidate, int]


def train_folds(
    candidates: Sequence[Candidate],
    sample: Sample,
    executor: Executor,
    deadline: float,
    may_screen: bool,
    tick: Callable[[], None],
) -> None:
    """Trains every fold of every candidate that is not dropped on the way."""
    waiting = [(each, fold) for each in candidates for fold in range(len(sample.folds))]
    running: dict[Future[Fit], Task] = {}
    now = executor.replicas.now
    cutoff = deadline + _GRACE_SECONDS + _GRACE_SHARE * max(0, deadline - now())
    with executor.session(sample) as submit:
        while waiting or not all(candidate.dropped for candidate, _ in running.values()):
            while len(running) < executor.workers and (task := _next(waiting, running)):
                candidate, fold = task
                seconds = (deadline - now()) * _share(task, waiting, running, executor.workers)
                job = Job(candidate.name, candidate.builder, fold, candidate.seeds[fold], seconds)
                running[submit(job)] = task
                waiting = [each for each in waiting if each is not task]
            for future in wait(running, _SECONDS_PER_TICK, FIRST_COMPLETED).done:
                candidate, fold = running.pop(future)
                candidate.record(fold, future.result(), sample, may_screen)
            waiting = [task for task in waiting if not task[0].dropped]
            tick()
            if sample.bias is not None and now() > cutoff:
                for candidate, _ in (*waiting, *running.values()):
                    candidate.dropped = candidate.dropped or "out of time"
                return


def _next(waiting: list[Task], running: dict[Future[Fit], Task]) -> Task | None:
    """Picks a fold. A candidate's first may show it is hopeless, so the rest wait if others can go.

    A candidate that no other worker has comes first, since sharing one may cost a second trace.
    """
    ready = [task for task in waiting if task[1] == 0 or 0 in task[0].fits] or waiting
    busy = [candidate.name for candidate, _ in running.values()]
    return min(ready, key=lambda task: busy.count(task[0].name), default=None)


def _share(
    task: Task, waiting: list[Task], running: dict[Future[Fit], Task], workers: int
) -> float:
    """Returns the part of the time left that a fold may take."""
    work = sum(candidate.builder.cost() for candidate, _ in waiting)
    work += sum(candidate.builder.cost() for candidate, _ in running.values()) / 2
    return min(1, workers * task[0].builder.cost() / work)
