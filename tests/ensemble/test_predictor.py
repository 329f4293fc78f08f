import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

import adanet_keras as adanet
from adanet_keras.data.loading import load_examples


@settings(max_examples=8)
@example(rows=1, label="grade")
@given(rows=st.integers(1, 1200), label=st.sampled_from(["answer", "grade"]))
def test_any_number_of_rows_gives_what_the_plain_model_gives(trained, table, rows, label):
    estimator, frame = trained(label), table(label, rows, seed=rows)
    columns = load_examples(frame, estimator.schema, adanet.Config(), labelled=False).features
    expected = estimator.model(tf.nest.map_structure(tf.constant, columns))
    np.testing.assert_allclose(estimator.predict_proba(frame), expected, atol=1e-5)


def test_a_wide_model_takes_fewer_rows_at_once_and_predicts_the_same(trained, table, monkeypatch):
    expected = trained().predict_proba(table())
    monkeypatch.setattr("adanet_keras.ensemble.predictor._VALUES_PER_CALL", 1)
    found = adanet.Estimator.load(trained().model_dir).predict_proba(table())
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_long_file_is_predicted_in_chunks_and_in_order(trained, table, tmp_path, monkeypatch):
    monkeypatch.setattr("adanet_keras.data.sources.files._CHUNK_CELLS", 1000)
    rows = table("amount", 300)
    rows.iloc[np.arange(3000) % 300].to_parquet(tmp_path / "long.parquet", index=False)
    first = next(trained("amount").predict_frames(tmp_path / "long.parquet"))
    assert len(first) < 3000
    expected = np.tile(trained("amount").predict(rows), 10)
    np.testing.assert_allclose(trained("amount").predict(tmp_path / "long.parquet"), expected, 1e-6)


def test_a_loaded_run_continues_with_its_label_and_settings(trained, table, tmp_path):
    estimator = adanet.Estimator.load(shutil.copytree(trained().model_dir, tmp_path / "run"))
    before = estimator.summary()["iterations"]
    after = estimator.train(table(), max_iterations=3).summary()["iterations"]
    assert after[:2] == before and len(after) == 3
    with pytest.raises(adanet.InputError, match="seed"):
        estimator.train(table(), seed=1)
