"""Real processes under tf.distribute, on 127.0.0.1."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import adanet_keras as adanet

OPTIONS = {"folds": 1, "iteration_steps": 30, "max_iterations": 2}
BINARY = "import sys; from adanet_keras.cli.main import run; {}; run()"


@pytest.fixture
def rows(table, tmp_path):
    table(rows=400).to_parquet(tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


@pytest.fixture
def start(rows):
    """Starts the binary as some of two workers, each with its own model_dir."""

    def workers(*folders, before="pass", **options):
        with socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", 0)), second.bind(("127.0.0.1", 0))
            cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (first, second)]}
        flags = [f"--{k}={v}" for k, v in (OPTIONS | {"data": rows} | options).items()]
        processes = []
        for index, folder in enumerate(folders):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            command = ["-c", BINARY.format(before), "train", f"--model_dir={folder}", *flags]
            process = subprocess.Popen(
                [sys.executable, *command, "--label=answer"],
                env=os.environ | {"TF_CONFIG": config},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.callback(process.kill)
            processes.append(process)
        return processes

    with ExitStack() as stack:
        yield workers


def ending(process):
    output = process.communicate(timeout=90)[1]
    assert "Traceback" not in output, output
    return process.returncode, output


def test_two_logical_devices_match_one(rows):
    script = Path(__file__).with_name("mirrored.py")
    subprocess.run([sys.executable, script, rows.parent], check=True, timeout=300)


def test_two_workers_match_one_process_after_losing_one_and_resuming(start, rows, tmp_path):
    chiefs, others = tmp_path / "chief", tmp_path / "other"
    chief, other = start(chiefs, others)
    next(line for line in chief.stderr if line.startswith("Iteration 1"))
    other.send_signal(signal.SIGKILL)
    status, output = ending(chief)
    assert status == 2 and "resumes" in output and not others.exists()
    assert len(adanet.Estimator.load(chiefs).run.iterations) == 1

    shutil.copytree(chiefs, others)
    assert [ending(each)[0] for each in start(chiefs, others)] == [0, 0]
    together = adanet.Estimator.load(chiefs)
    assert len(together.run.iterations) == 2
    assert len(adanet.Estimator.load(others).run.iterations) == 1, "only the chief writes"
    alone = adanet.Estimator(tmp_path / "alone", quiet=True, **OPTIONS).train(rows, "answer")
    np.testing.assert_allclose(together.predict_proba(rows), alone.predict_proba(rows), atol=1e-3)


def test_workers_keep_to_one_clock_on_a_stream_with_text(start, table, tmp_path):
    for part in range(2):
        rows = table(rows=2000, seed=part)
        rows["note"] = [f"sparse words for order {row} of {row % 7}" for row in range(2000)]
        rows.to_csv(tmp_path / f"part-{part}.csv", index=False)
    options = {"data": tmp_path / "part-*.csv", "stream_above": 0.05, "iteration_steps": 10**6}
    workers = start(tmp_path / "run", tmp_path / "run", time_limit=6, **options)
    assert [ending(each)[0] for each in workers] == [0, 0]
    assert adanet.Estimator.load(tmp_path / "run").run.settings["streamed"]


def test_a_worker_that_never_starts_is_an_error(start, tmp_path):
    before = "from adanet_keras.training import tf_config; tf_config.PATIENCE_SECONDS = 2"
    status, output = ending(*start(tmp_path / "run", before=before))
    assert status == 2 and "all start within 2 s" in output and not (tmp_path / "run").exists()
