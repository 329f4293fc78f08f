"""What needs a fresh process: other backends, logical devices and the order of imports."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from adanet_keras import Adamax

HERE = Path(__file__).parent


def python(backend, *arguments):
    if importlib.util.find_spec(backend) is None:
        pytest.skip(f"{backend} is not installed")
    # Without this mode Keras narrows float64 to float32 under JAX and PyTorch.
    environment = {**os.environ, "KERAS_BACKEND": backend, "KERAS_X64_MODE": "explicit_x64"}
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("backend", "files"),
    [
        ("tensorflow", ["mirrored_cases.py"]),
        ("jax", ["test_optimizer.py"]),
        ("torch", ["test_optimizer.py", "torch_cases.py"]),
    ],
    ids=["mirrored", "jax", "torch"],
)
def test_cases_pass(backend, files):
    paths = [HERE / name for name in files]
    assert " passed" in python(backend, "-m", "pytest", "-q", "-p", "no:cacheprovider", *paths)


@pytest.mark.parametrize(
    ("backend", "imports"),
    [
        ("tensorflow", "adanet_keras, tensorflow"),
        ("tensorflow", "tensorflow, adanet_keras"),
        ("jax", "adanet_keras, keras"),
    ],
)
def test_any_import_registers_the_optimizer_and_nothing_more(backend, imports, regressor, tmp_path):
    model, _ = regressor(Adamax())
    model.save(tmp_path / "model.keras")
    script = f"""import {imports}, keras, sys
print(type(keras.models.load_model(sys.argv[1]).optimizer).__module__)
print(*sorted({{n.split(".")[1] for n in sys.modules if n.startswith("adanet_keras.")}}))"""
    printed = python(backend, "-c", script, tmp_path / "model.keras")
    assert printed.splitlines() == [Adamax.__module__, "adamax errors"]
