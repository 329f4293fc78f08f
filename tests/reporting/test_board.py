import re
import subprocess
import sys
from dataclasses import replace

import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adanet_keras.reporting.board import Board


def series(folder, tag):
    events = EventAccumulator(str(folder), {"tensors": 0}).Reload().Tensors(tag)
    return {event.step: tf.make_ndarray(event.tensor_proto).tolist() for event in events}


def test_the_logs_hold_the_run(marked_up):
    run, logs = marked_up[0].run, marked_up[0].model_dir / "logs"
    objectives = {each.number: each.objective for each in run.iterations}
    assert series(logs / "ensemble", "ensemble/objective") == pytest.approx(objectives)
    for member in run.members:
        assert series(logs / "ensemble", f"weight/{member.name}")[3] == pytest.approx(member.weight)
    assert list(series(logs / "ensemble", "architecture_drawing")) == [1, 2, 3]
    candidate = run.iterations[0].candidates[0]
    curve = series(logs / candidate.name, "learning_curve/validation_loss")
    assert max(curve) == candidate.steps
    assert min(curve.values()) == pytest.approx(candidate.fold_losses[0])


def test_a_long_run_of_many_members_logs_under_10_mb(trained, tmp_path):
    last, board = trained().run.iterations[-1], Board(tmp_path)
    members = [replace(last.members[0], name=f"t{index}_member") for index in range(30)]
    for number in range(1, 101):
        grown = tuple(members[:number])
        board.committed(replace(last, number=number, members=grown, kept=("t",), candidates=()), [])
    board.close()
    assert sum(path.stat().st_size for path in tmp_path.rglob("events*")) < 5e6


@pytest.fixture
def address(marked_up):
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={marked_up[0].model_dir}"]
    command += ["--host=127.0.0.1", "--port=0", "--load_fast=false"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in server.stderr)
            yield next(filter(None, found))[0]
        finally:
            server.kill()


def test_tensorboard_shows_each_tab_and_keeps_names_as_text(address, markup, page):
    page.goto(f"{address}#custom_scalars")
    page.get_by_text("Each member's weight").first.wait_for()
    page.goto(f"{address}#images")
    page.locator("tf-image-loader img").first.wait_for()
    page.goto(f"{address}#hparams")
    page.locator("tf-hparams-table-view").get_by_text("t1_narrow").first.wait_for()
    page.goto(f"{address}#text")
    page.locator("tf-text-dashboard").get_by_text("data", exact=True).first.wait_for()
    page.locator("tf-text-dashboard tf-tag-filterer input").fill("data")
    shown = page.locator("tf-markdown-view pre", has_text="Label").first
    assert f"Label '{markup}'" in shown.inner_text()
    assert not page.locator("tf-markdown-view :is(img, a, strong)").count()
