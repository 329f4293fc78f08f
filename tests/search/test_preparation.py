"""Searches on streamed data."""

import numpy as np
import pandas as pd
import pytest

import adanet_keras as adanet
from adanet_keras.data.loading import load_training
from adanet_keras.encoding import Encoder
from adanet_keras.search.preparation import prepare

STREAM = {"stream_above": 0.1, "quiet": True, "iteration_steps": 150}
pytestmark = pytest.mark.filterwarnings("ignore:The data exceeds")


def shards(rows, folder):
    folder.mkdir()
    for start in range(0, len(rows), 1000):
        rows[start : start + 1000].to_parquet(folder / f"{start}.parquet")
    return folder


@pytest.mark.parametrize("option", [{}, {"group_by": "shop"}, {"time_column": "when"}])
def test_the_stream_has_every_row_that_validation_allows_and_no_other(option, tmp_path):
    number = np.arange(5000)
    rows = pd.DataFrame({"shop": number % 97, "when": number // 3, "y": number % 2})
    rows["marks"] = list(np.c_[number, number % 97, number // 3].astype("float32"))
    data = load_training(shards(rows, tmp_path / "t"), "y", adanet.Config(**option), hold=80_000)
    encoder = Encoder.fit(data.schema, data.examples.features)
    sample = prepare(data, encoder, adanet.heads.Binary(), 1, 0)
    window = sample.windows(np.arange(sample.stream.blocks))
    streamed = np.concatenate([next(window).features["tensor_0"] for _ in range(10)])
    held_out = sample.features["tensor_0"][sample.held_out]
    expected = {
        None: ~np.isin(number, held_out[:, 0]),
        "group_by": ~np.isin(rows.shop, held_out[:, 1]),
        "time_column": rows.when < held_out[:, 2].min(),
    }[next(iter(option), None)]
    np.testing.assert_array_equal(np.unique(streamed[:, 0]), number[expected])
    assert sample.folds[0].size == expected.sum()


def test_sorted_shards_train_resume_and_keep_to_their_mode(table, tmp_path):
    data = shards(table(rows=8000).sort_values("answer"), tmp_path / "t")
    unbroken = adanet.Estimator(tmp_path / "a", **STREAM).train(data, "answer", max_iterations=2)
    assert unbroken.run.rows == 8000 and unbroken.evaluate(table(seed=1))["accuracy"] > 0.9
    resumed = adanet.Estimator(tmp_path / "b", **STREAM).train(data, "answer", max_iterations=1)
    with pytest.raises(adanet.InputError, match="stream_above"):
        resumed.train(data, "answer", max_iterations=2, stream_above=100)
    assert resumed.train(data, "answer", max_iterations=2).run.members == unbroken.run.members


def test_linked_members_and_weights_work_on_a_stream(table, tmp_path):
    rows = table(rows=6000).assign(w=1.0)
    wrong = rows.assign(w=0.0, answer=rows.answer.map({"yes": "no", "no": "yes"}))
    data = shards(pd.concat([rows, wrong], ignore_index=True), tmp_path / "t")
    estimator = adanet.Estimator(tmp_path / "run", generator="paper", layer_size=16, **STREAM)
    estimator.train(data, "answer", weight="w", max_iterations=2, force_grow=True)
    assert len(estimator.run.members) == 2 and estimator.evaluate(table(seed=1))["accuracy"] > 0.8
