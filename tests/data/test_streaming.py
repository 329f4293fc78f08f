import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from adanet_keras.data.examples import concatenate
from adanet_keras.data.sources import datasets, delimited, files
from adanet_keras.data.spool import Spool
from adanet_keras.errors import InputError

ROWS = 6000


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2**13)
    monkeypatch.setattr(datasets, "_BLOCK_BYTES", 2**13)
    monkeypatch.setattr(datasets, "_PROBED", 500)
    monkeypatch.setattr(files, "_CHUNK_CELLS", 1000)
    monkeypatch.setattr(files, "_CHUNK_ROWS", 300)


@pytest.fixture
def rows():
    """Sorted by the label, with one class in a single row near the end."""
    x = np.arange(ROWS) / 2
    y = np.where(x < ROWS / 4, "low", "high").astype(object)
    y[-7] = "rare"
    return pd.DataFrame({"x": x, "town": np.array(["Évry", "Oslo", "Bern"] * 2000), "y": y})


def sharded(rows, path):
    for part in range(12):
        rows[500 * part :][:500].to_parquet(path / f"part-{part}.parquet")
    return path


def saved(method, name, **options):
    return lambda rows, path: getattr(rows, method)(path / name, **options) or path / name


def dataset(rows):
    return tf.data.Dataset.from_tensor_slices(rows.to_dict("list"))


SOURCES = {
    "csv": saved("to_csv", "t.csv.gz", index=False),
    "parquet": saved("to_parquet", "t.parquet"),
    "json": saved("to_json", "t.jsonl", orient="records", lines=True),
    "shards": sharded,
    "input_fn": lambda rows, _: lambda: dataset(rows).batch(100),
    "reshuffled, of unknown length": lambda rows, _: (
        dataset(rows).shuffle(ROWS).filter(lambda _: True).batch(100)
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_sample_of_the_whole_and_a_remainder_hold_each_row_once(name, rows, train, tmp_path):
    source = SOURCES[name](rows, tmp_path)
    assert train(source).remainder is None and train(source).rows == ROWS
    data = train(source, hold=50_000)
    sampled = data.examples.features["x"]
    assert 50 < len(sampled) < 600 and data.rows == ROWS
    assert np.histogram(sampled, 3, (0, ROWS / 2))[0].min() > len(sampled) / 5
    assert data.schema.targets[0].classes == ("high", "low", "rare")
    whole = concatenate([data.examples, *data.remainder.read()])
    order = np.argsort(whole.features["x"])
    assert whole.take(order).fingerprint() == train(rows).examples.fingerprint()


def test_a_change_outside_the_sample_changes_the_fingerprint(rows, train, tmp_path):
    before = train(SOURCES["csv"](rows, tmp_path), hold=50_000)
    assert before.fingerprint() == train(tmp_path / "t.csv.gz", hold=50_000).fingerprint()
    rows.loc[~rows.x.isin(before.examples.features["x"]) & (rows.x < 3), "town"] = "Wien"
    after = train(SOURCES["csv"](rows, tmp_path), hold=50_000)
    assert after.examples.fingerprint() == before.examples.fingerprint()
    assert after.fingerprint() != before.fingerprint()


def test_unlabelled_stretches_and_a_row_of_totals_are_left_out(rows, train, tmp_path):
    rows["y"] = rows.x.where(rows.x > 1000)
    rows.loc[ROWS] = rows.x.sum(), "Total", rows.y.sum()
    data = train(SOURCES["csv"](rows, tmp_path), hold=50_000)
    x = concatenate([data.examples, *data.remainder.read()]).features["x"]
    np.testing.assert_array_equal(np.sort(x), np.arange(2001, ROWS) / 2)


def test_a_dataset_that_may_never_end_stops_at_max_examples(train):
    endless = tf.data.Dataset.counter().filter(lambda _: True).map(lambda x: (x, x % 2))
    data = train(endless, None, hold=10_000, max_examples=3000)
    assert data.rows == 3000 and "had not ended at max_examples" in " ".join(data.notes)


def test_a_full_disk_is_named(rows, train, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="TMPDIR"):
        train(SOURCES["csv"](rows, tmp_path), hold=50_000)


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=4), st.integers(1, 5))
def test_a_spool_gives_back_every_row_whole(sizes, width):
    ids = np.arange(1 + sum(sizes), dtype=np.int32)
    arrays = {"id": ids, "pixels": np.repeat(ids[:, None], width, 1).astype(np.uint8)}
    spool = Spool(arrays, len(ids))
    for part in np.split(ids, np.cumsum(sizes)):
        spool.append({name: values[part] for name, values in arrays.items()})
    seen = []
    windows = spool.windows(np.random.default_rng(0).permutation(spool.blocks))
    while len(seen) < len(ids):
        window = next(windows)
        np.testing.assert_array_equal(window["pixels"], arrays["pixels"][window["id"]])
        seen += window["id"].tolist()
    assert set(seen) == set(ids)
