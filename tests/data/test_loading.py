import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adanet_keras.data.folds import make_folds
from adanet_keras.errors import InputError


def test_options_and_schema_import_nothing_heavy():
    code = "import sys, adanet_keras.data.options; print({'pandas', 'tensorflow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_single_rows_read_as_they_do_in_a_table(frame, train, read):
    frame = frame.assign(wait=pd.to_timedelta(frame["rooms"], "s")).convert_dtypes()
    data = train(frame)
    for row in (0, 3, 5, 7):
        expected = read(frame, data).take([row]).fingerprint()
        record = frame.iloc[row].to_dict()
        for source in (frame.iloc[[row]], frame.iloc[row], record, [record]):
            assert read(source, data).fingerprint() == expected


def test_columns_are_matched_by_name(frame, train, read):
    frame = frame.assign(
        **{"a.b": frame["rooms"] + 1, "a_b": frame["rooms"] + 2, "é/ x": frame["size"]}
    )
    data = train(frame)
    other = frame.drop(columns="y").iloc[:, ::-1].rename(columns=str.upper).assign(extra=1)
    assert read(other, data).fingerprint() == read(frame, data).fingerprint()
    with pytest.raises(InputError, match=r"feature column 'a\.b'"):
        read(frame.drop(columns="a.b"), data)


def test_words_in_a_numeric_column_are_reported_at_prediction(frame, train, read):
    data, frame = train(frame), frame.astype({"rooms": object})
    frame.loc[0, "rooms"] = "many"
    assert "'many'" in read(frame, data).notes[0]
    with pytest.raises(InputError, match="'rooms' must hold numbers"):
        read(frame[:1], data)


def test_a_file_and_its_pandas_frame_serve_each_other(write, train, read):
    path = write("zip,pool,flag,y\n" + "02134,None,true,01\n10001,Big,false,02\n" * 20)
    for first, second in ((path, pd.read_csv(path)), (pd.read_csv(path), path)):
        data = train(first)
        assert read(second, data, labelled=True).fingerprint() == data.examples.fingerprint()


def test_arrays_are_tables_by_position(train, read):
    x, y = np.c_[np.ones(9), np.arange(9), np.arange(9) % 2], np.arange(9) % 3
    data = train((x, y), None)
    assert list(data.examples.features) == ["1", "2"]
    assert read(x.tolist(), data, True, y).fingerprint() == data.examples.fingerprint()
    with pytest.raises(InputError, match=r"3 columns.*Received: 4"):
        read(np.ones((2, 4)), data)
    with pytest.raises(InputError, match="same 9 rows"):
        train(x, y[:5])


def test_weights_and_validation_rows(frame, train):
    data = train(frame[:40], weight="rooms", validation=frame[40:])
    assert data.validation_rows == 20 and data.schema.left_out == {"rooms": "sample weights"}
    np.testing.assert_array_equal(data.examples.weights, frame["rooms"])
    assert [fold.held_out.tolist() for fold in make_folds(data, 5, 0)] == [list(range(40, 60))]
    with pytest.raises(InputError, match=r"Received: -1\.0 in row 1"):
        train(frame, sample_weight=-np.ones(60))


def test_a_column_that_gives_the_label_away_draws_a_warning(frame, train):
    assert train(frame.sort_values("y")).notes == ()
    assert "'band' alone" in train(frame.assign(band=frame["y"].str[0])).notes[0]
    prices = np.random.default_rng(0).normal(size=(2, 500))
    notes = train({"noise": prices[0], "tax": 0.2 * prices[1], "y": prices[1]}).notes
    assert len(notes) == 1 and "'tax' alone" in notes[0]


def test_the_fingerprint_sees_one_changed_cell(frame, train):
    prints = {train(frame).examples.fingerprint()}
    for name in frame:
        frame.loc[0, name] = frame[name].dropna()[lambda s: s != s[0]].iloc[0]
        prints.add(train(frame).examples.fingerprint())
    assert len(prints) == 6


CELLS = [
    st.integers(),
    st.integers(0, 2),
    st.floats(),
    st.booleans(),
    st.text(max_size=6),
    st.text("01.,-/ e$(NA:", max_size=10),
    st.datetimes(),
    st.dates().map(lambda date: date.strftime("%d/%m/%y")),
    st.timedeltas(pd.Timedelta(days=-9).to_pytimedelta(), pd.Timedelta(days=9).to_pytimedelta()),
    st.decimals(allow_nan=False),
    st.binary(max_size=3),
    st.lists(st.floats(0, 1), min_size=1, max_size=2),
]


@st.composite
def frames(draw):
    rows = draw(st.sampled_from([1, 2, 5, 40]))
    columns = {}
    for name in [*draw(st.lists(st.text(max_size=3), min_size=1, max_size=3)), "y"]:
        kinds = draw(st.lists(st.sampled_from([*CELLS, st.none()]), min_size=1, max_size=2))
        pool = draw(st.lists(st.one_of(kinds), min_size=2, max_size=6))
        columns[name] = [pool[row % len(pool)] for row in range(rows)]
    return pd.DataFrame(columns)


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(frames(), st.booleans())
def test_any_frame_gives_usable_examples_or_our_own_error(write, train, read, frame, as_file):
    source = write(frame.to_csv(index=False)) if as_file else frame
    try:
        data = train(source)
        make_folds(data, 3, 0)
    except InputError as error:
        assert "Received" in str(error)
        return
    assert np.isfinite(data.examples.labels).all()
    columns = map(np.asarray, data.examples.features.values())
    assert not any(np.isinf(v).any() for v in columns if v.dtype == float)
    assert read(source, data, labelled=True).fingerprint() == data.examples.fingerprint()
