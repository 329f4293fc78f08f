import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import adanet_keras as adanet
from adanet_keras.cli.main import main
from tests.tiny import Rounds


@pytest.fixture
def run(capsys):
    def call(*arguments, **flags):
        status = main([*arguments, *(f"--{name}={value}" for name, value in flags.items())])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def data(table, tmp_path):
    table().to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def test_the_binary_trains_with_plain_progress_and_no_noise(data, tmp_path):
    (tmp_path / "quick.cfg").write_text("# Quick.\n--folds=1\n--max_iterations=1\n")
    flags = [f"--data={data}", "--label=answer", "--model_dir=run", "--flagfile=quick.cfg"]
    command = [sys.executable, "-m", "adanet_keras", "train", *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    progress = done.stderr.decode()
    assert progress.startswith("Read 240 rows.\nLabel 'answer': binary")
    assert "penalty" in progress and "Kept t1_" in progress and "\r" not in progress
    assert progress.endswith("Stopped: the iteration limit is reached.\n")
    assert "Validation scores (they steered" in done.stdout.decode()


def test_help_summary_and_a_plain_report_do_not_import_tensorflow(trained, tmp_path):
    run = f"--model_dir={trained().model_dir}"
    commands = [["--help"], ["summary", run], ["report", run, f"--output={tmp_path / 'r.html'}"]]
    script = (
        "import sys; from adanet_keras.cli.main import main\n"
        f"assert not any(map(main, {commands!r})); assert 'tensorflow' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "--time_limit" in printed and "Leaderboard" in printed


def test_results_are_those_of_the_estimator(run, trained, data, tmp_path):
    estimator, output = trained(), tmp_path / "out.csv"
    flags = {"model_dir": estimator.model_dir}
    assert json.loads(run("evaluate", data=data, **flags)[1]) == estimator.evaluate(data)
    assert json.loads(run("summary", "--json", **flags)[1]) == estimator.summary()
    assert run("predict", data=data, output=output, **flags) == (0, "", "")
    written = pd.read_csv(output)
    assert list(written) == ["prediction", "probability_no", "probability_yes"]
    assert written["prediction"].tolist() == estimator.predict(data).tolist()
    np.testing.assert_allclose(written.iloc[:, 1:], estimator.predict_proba(data), atol=1e-6)


@pytest.mark.parametrize(("command", "name"), [("export", "m.keras"), ("report", "r.html")])
def test_an_output_is_overwritten_only_when_asked(run, trained, tmp_path, command, name):
    (output := tmp_path / name).write_bytes(b"mine")
    flags = {"model_dir": trained().model_dir, "output": output}
    status, _, message = run(command, **flags)
    assert status == 2 and "--overwrite" in message and output.read_bytes() == b"mine"
    assert run(command, "--overwrite", **flags)[0] == 0 and output.read_bytes() != b"mine"
    assert list(tmp_path.iterdir()) == [output]


def test_distill_makes_an_ordinary_run_within_the_budget(run, trained, table, data, tmp_path):
    table(seed=1).to_csv(test := tmp_path / "test.csv", index=False)
    small = tmp_path / "small"
    flags = {"model_dir": trained().model_dir, "data": data, "output": small, "test": test}
    status, _, message = run("distill", max_parameters=3, **flags)
    assert status == 2 and "max_parameters must be at least" in message and not small.exists()
    result = json.loads(run("distill", max_parameters=1500, **flags)[1])
    scores = json.loads(run("evaluate", model_dir=small, data=test)[1])
    (member,) = json.loads(run("summary", "--json", model_dir=small)[1])["members"]
    assert result["student"] == {"parameters": member["parameters"], **scores}
    assert member["parameters"] <= 1500 < result["ensemble"]["parameters"]
    assert result["change"]["accuracy"] == scores["accuracy"] - result["ensemble"]["accuracy"]
    assert scores["accuracy"] > 0.85
    designs = {each.name.split("_")[1] for each in trained().run.members}
    tried = json.loads(run("summary", "--json", model_dir=small)[1])["iterations"][0]["candidates"]
    assert tried[0]["name"].split("_")[2] in designs


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (None, {}, "given.csv"),
        ("a,b\n1,2\n2,3\n", {}, "'y'"),
        ("a,y\n1,same\n2,same\n", {}, "one class"),
        ("a,y\n", {}, "row"),
        ("", {}, "row"),
        ("a,y\n1,u\n2,v\n", {"time_limit": -5}, "time_limit"),
        ("a,y\n1,u\n2,v\n", {"time_limit": "soon"}, "time_limit"),
        ("a,y\n1,u\n2,v\n", {"timelimit": 5}, "timelimit"),
        ("a,y\n1,u\n2,v\n", {"format": "onnx"}, "does not take --format"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, tmp_path, content, flags, cause):
    if content is not None:
        (tmp_path / "given.csv").write_text(content)
    status, printed, message = run(
        "train", data=tmp_path / "given.csv", label="y", model_dir=tmp_path / "run", **flags
    )
    assert (status, printed) == (2, "") and cause in message and message.count("\n") == 1
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "one command"),
        (["fit"], "fit"),
        (["evaluate", "--model_dir=run"], "--data"),
        (["summary", "--model_dir=absent"], "trained run"),
        (["summary", "--flagfile=absent.cfg"], "absent.cfg"),
        (["export", "--model_dir=run", "--output=m", "--format=zip"], "zip"),
        (["export", "--model_dir=run", "--output=m"], ".keras"),
    ],
)
def test_a_wrong_command_line_exits_2(run, arguments, cause):
    status, _, message = run(*arguments)
    assert status == 2 and cause in message


def test_progress_is_a_bar_on_a_terminal(table, tmp_path, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    estimator = adanet.Estimator(tmp_path, generator=Rounds(), max_iterations=1, time_limit=500)
    estimator.train(table(), "answer")
    assert "\rSearching" in terminal.getvalue() and "/500 s" in terminal.getvalue()


def test_a_command_loads_the_plotting_library_only_once_it_needs_it(trained, table, tmp_path):
    table().to_csv(tmp_path / "test.csv", index=False)
    flags = [f"--model_dir={trained().model_dir}", f"--data={tmp_path / 'test.csv'}"]
    script = (
        "import sys; from adanet_keras.cli.main import main\n"
        f"assert main(['evaluate', *{flags}]) == 0\n"
        "assert not {'jax', 'matplotlib', 'sklearn'} & sys.modules.keys()\n"
        f"assert main(['report', '--output={tmp_path / 'page.html'}', *{flags}]) == 0"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert "<img" in (tmp_path / "page.html").read_text()
