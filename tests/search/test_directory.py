import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

import adanet_keras as adanet
from tests.tiny import Rounds

STORED = Path(__file__).with_name("format_1")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained("answer").model_dir, tmp_path / "run")


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_after_kills_or_a_full_disk_a_rerun_ends_as_an_unbroken_run_does(table, tmp_path):
    command = [sys.executable, "-m", "tests.search.crashes", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, cwd=STORED.parents[2])
    assert result.returncode == 0, result.stderr[-3000:]
    assert result.stdout.count("killed") >= 10 and result.stdout.count("Cannot write") == 3
    unbroken = adanet.Estimator.load(tmp_path / "unbroken")
    for name in ("killed", "full"):
        broken = adanet.Estimator.load(tmp_path / name)
        assert broken.run.members == unbroken.run.members
        np.testing.assert_array_equal(broken.predict(table()), unbroken.predict(table()))


def test_the_same_command_on_a_finished_run_changes_nothing(run, table):
    before = contents(run)
    adanet.Estimator(run, quiet=True).train(table(), "answer", max_iterations=2, folds=2)
    assert contents(run) == before


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda rows: rows[1:], {}, "other data"),
        (lambda rows: rows.replace({"yes": "oui"}), {}, "other data or labels"),
        (lambda rows: rows, {"seed": 1}, "seed"),
        (lambda rows: rows, {"generator": Rounds()}, "generator"),
    ],
)
def test_another_run_is_neither_resumed_nor_overwritten(run, table, change, options, cause):
    before = contents(run)
    with pytest.raises(adanet.InputError, match=cause):
        adanet.Estimator(run, folds=2, **options).train(change(table()), "answer")
    assert contents(run) == before


@pytest.mark.parametrize("name", ["thesis.tex", "run.json"])
def test_unrelated_files_are_left_alone(table, tmp_path, name):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(adanet.InputError, match=name):
        adanet.Estimator(tmp_path).train(table(), "answer")
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": true}']


def test_a_second_search_in_the_same_directory_is_refused(table, tmp_path):
    def train(*listeners):
        estimator = adanet.Estimator(tmp_path, generator=Rounds(), max_iterations=1, quiet=True)
        return estimator.train(table(), "answer", listeners=listeners)

    class Rival(adanet.Listener):
        def started(self, run, data):
            with pytest.raises(adanet.InputError, match="Another process"):
                train()

    assert train(Rival()).run.iterations


@pytest.mark.parametrize(
    "pattern", ["run.json", "encoder.json", "members/*.keras", "members/*.npy"]
)
@pytest.mark.parametrize("harm", ["truncate", "delete"])
def test_damage_is_reported_with_the_file(run, pattern, harm):
    path = next(run.glob(pattern))
    path.write_bytes(path.read_bytes()[:-40])
    if harm == "delete":
        path.unlink()
    with pytest.raises(adanet.InputError, match=path.name):
        adanet.Estimator.load(run)


def edit_record(run, change):
    record = json.loads((run / "run.json").read_text())
    change(record)
    (run / "run.json").write_text(json.dumps(record))


def test_a_newer_format_says_so(run):
    edit_record(run, lambda record: record.update(adanet_keras_format=99))
    with pytest.raises(adanet.InputError, match="newer format 99"):
        adanet.Estimator.load(run)


def test_a_member_that_holds_code_is_not_loaded(run):
    path = next(run.glob("members/*.keras"))
    keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: x)]).save(path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    edit_record(run, lambda record: record["files"].update({f"members/{path.name}": digest}))
    with pytest.raises(adanet.InputError, match="stock or registered"):
        adanet.Estimator.load(run)


def test_a_stored_run_of_format_1_gives_its_predictions():
    """The fixture stands for users' runs: never regenerate it."""
    rows = pd.read_csv(STORED / "rows.csv", keep_default_na=False, na_values=[""])
    estimator = adanet.Estimator.load(STORED / "run")
    np.testing.assert_allclose(estimator.predict_proba(rows)[:, 1], rows["expected"], atol=1e-5)
    assert estimator.summary()["members"]
