"""Real Dask scheduler and worker processes, on 127.0.0.1."""

import os
import signal
import socket

import numpy as np
import pytest

import adanet_keras as adanet
from adanet_keras.training import cluster as cluster_module

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def train(folder, table, address, *listeners):
    estimator = adanet.Estimator(folder, scheduler=address, folds=2, max_iterations=2, quiet=True)
    return estimator.train(table(), "answer", listeners=listeners)


class MidIteration(adanet.Listener):
    """Acts once, while the second iteration's folds are training."""

    def __init__(self, act):
        self.act, self.due, self.acted = act, False, False

    def committed(self, iteration, candidates):
        self.due = True

    def ticked(self, seconds):
        if self.due and not self.acted:
            self.acted = True
            self.act()


def test_two_workers_give_the_local_result_even_if_one_is_killed(cluster, trained, table, tmp_path):
    killer = MidIteration(lambda: os.kill(cluster.workers[0].pid, signal.SIGKILL))
    estimator = train(tmp_path, table, cluster.scheduler_address, killer)
    assert killer.acted
    expected = trained("answer").predict_proba(table(seed=1))
    np.testing.assert_array_equal(estimator.predict_proba(table(seed=1)), expected)


def test_losing_the_cluster_is_an_error_and_a_rerun_resumes(
    cluster, trained, table, tmp_path, monkeypatch
):
    cluster.wait_for_workers(2)
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 3)
    with pytest.raises(adanet.InputError, match="resumes"):
        train(tmp_path, table, cluster.scheduler_address, MidIteration(cluster.close))
    assert len(adanet.Estimator.load(tmp_path).run.iterations) == 1
    assert train(tmp_path, table, None).run.members == trained("answer").run.members


def test_an_unreachable_scheduler_is_named(table, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(adanet.InputError, match=address):
            train(tmp_path / "run", table, address)
    assert not (tmp_path / "run").exists()
