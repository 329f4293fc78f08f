"""Runs one search many times over, failing at later and later writes. test_directory.py starts it.

Each attempt is a fork, which spares it the import of TensorFlow.
"""

import itertools
import os
import resource
import signal
import sys
from pathlib import Path

import adanet_keras as adanet
import adanet_keras.estimator
from tests.conftest import make_table
from tests.tiny import Rounds, Tiny

ROWS = make_table().drop(columns=["answer", "grade"])


def train(folder):
    generator = Rounds(((Tiny("narrow", 2),), (Tiny("wide", 16),)))
    estimator = adanet.Estimator(folder, generator=generator, max_iterations=2, quiet=True)
    estimator.train(ROWS, "amount")


def kill_at(write, folder):
    writes = itertools.count(1)

    def hook(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.mkdir")
        changes |= event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) != 0
        if changes and str(arguments[0]).startswith(str(folder)) and next(writes) == write:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def attempt(folder, sabotage):
    if not (child := os.fork()):
        sabotage()
        try:
            train(folder)
        except adanet.InputError as error:
            print(error, flush=True)
            os._exit(2)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def main(root):
    assert attempt(root / "unbroken", lambda: None) == 0
    for write in itertools.count(1):
        if (status := attempt(root / "killed", lambda w=write: kill_at(w, root / "killed"))) == 0:
            break
        assert status == -signal.SIGKILL, status
        print("killed", flush=True)
    for size in (100, 3000, 20_000):
        limit = resource.RLIMIT_FSIZE, (size, size)
        assert attempt(root / "full", lambda limit=limit: resource.setrlimit(*limit)) == 2
    assert attempt(root / "full", lambda: None) == 0


if __name__ == "__main__":
    main(Path(sys.argv[1]))
