import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adanet_keras.data.coded import Coded, count_codes
from adanet_keras.data.examples import Examples
from adanet_keras.data.schema import Column, Schema
from adanet_keras.encoding import Encoder


@given(st.lists(st.text("aé日 ", max_size=3), min_size=1, max_size=6), st.data())
def test_coded_words_hash_and_encode_as_their_strings_do(words, data):
    codes = data.draw(st.lists(st.integers(0, len(words) - 1), min_size=2, max_size=20))
    coded = Coded(np.array(words, object), np.array(codes))[1:]
    plain = np.array([words[code] for code in codes[1:]], object)
    assert np.asarray(coded).tolist() == plain.tolist()
    assert Examples({"x": coded}).fingerprint() == Examples({"x": plain}).fingerprint()
    schema = Schema((Column("x", "category"),), ())
    encoder = Encoder.fit(schema, {"x": coded})
    assert encoder == Encoder.fit(schema, {"x": plain})
    levels = [encoder.encode({"x": values})["levels"] for values in (coded, plain)]
    np.testing.assert_array_equal(*levels)


@given(
    st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=1, max_size=6),
    st.lists(st.integers(0, 5), min_size=2, max_size=20),
)
def test_coded_numbers_hash_and_encode_as_plain_ones_do(numbers, picks):
    coded = Coded(np.array(numbers), np.array(picks, np.uint8) % len(numbers))
    plain = np.array([numbers[pick % len(numbers)] for pick in picks])
    assert Examples({"x": coded}).fingerprint() == Examples({"x": plain}).fingerprint()
    schema = Schema((Column("x", "number"),), ())
    encoder = Encoder.fit(schema, {"x": coded})
    assert encoder == Encoder.fit(schema, {"x": plain})
    np.testing.assert_equal(encoder.encode({"x": coded}), encoder.encode({"x": plain}))


def test_repeating_numbers_serve_as_label_weights_and_times(train, write):
    lines = [f"{row % 3},{row % 4 + 1},{row // 10},{row % 5 / 4}" for row in range(100)]
    data = train(write("\n".join(["x,w,t,y", *lines])), weight="w", time_column="t")
    rows, examples = np.arange(100), data.examples
    assert isinstance(examples.features["x"], Coded)
    assert examples.weights.tolist() == (rows % 4 + 1).tolist()
    assert examples.times.tolist() == (rows // 10).tolist()
    np.testing.assert_allclose(examples.labels[:, 0], (rows % 5 - 2) / 2**0.5, atol=1e-6)


def test_a_long_file_in_many_blocks_reads_as_its_frame(train, tmp_path, monkeypatch):
    monkeypatch.setattr("adanet_keras.data.sources.delimited._BLOCK_BYTES", 2**15)
    random, rows = np.random.default_rng(0), np.arange(25_000)
    frame = pd.DataFrame(
        {
            "smooth": random.normal(size=len(rows)).round(3),
            "few": np.where(rows % 7, rows // 5000, np.nan),
            "late words": np.char.add("w", (rows // 3000).astype(str)),
            "y": rows % 2,
        }
    )
    frame.to_csv(tmp_path / "long.csv", index=False)
    assert train(tmp_path / "long.csv").fingerprint() == train(frame).fingerprint()


@pytest.mark.parametrize(
    ("last", "kind", "value"),
    [("0", "number", 0), ("007", "category", "007"), ("2.5", "number", 2.5)],
)
def test_one_late_cell_settles_a_long_column_of_integers(last, kind, value, train, write):
    lines = [f"{row % 9000 + 1},{row % 2}" for row in range(25_000)]
    data = train(write("\n".join(["x,y", *lines, f"{last},1"])))
    assert data.schema.columns[0].kind == kind
    assert np.asarray(data.examples.features["x"])[-1] == value


@given(st.integers(1, 255), st.sampled_from([5, 2**17, 2**17 + 1]), st.sampled_from([1, 2]))
def test_codes_are_counted_as_bincount_counts_them(size, rows, step):
    codes = np.random.default_rng(0).integers(0, size, rows, np.uint8)[::step]
    np.testing.assert_array_equal(count_codes(codes, size), np.bincount(codes, minlength=size))
