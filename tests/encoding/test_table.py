import json

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import ops

from adanet_keras.data.examples import MISSING_DATE
from adanet_keras.data.schema import Column, Schema
from adanet_keras.encoding import Encoder, TableEncoding, bulk
from adanet_keras.encoding.calendar import calendar_parts
from adanet_keras.encoding.encoder import input_names
from adanet_keras.encoding.table import ROUNDING


def fit(kind, **values):
    values = {k: np.array(v, object if kind == "category" else float) for k, v in values.items()}
    return Encoder.fit(Schema(tuple(Column(name, kind) for name in values), ()), values), values


@given(st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=20))
def test_calendar_parts_agree_with_pandas(seconds):
    dates = pd.DatetimeIndex(np.array(seconds, "datetime64[s]"))
    _, weekday, of_month, of_year, hour = calendar_parts(ops.array(seconds, "int64")).numpy().T
    march = np.array([f"{d.year - (d.month < 3)}-03-01" for d in dates], "datetime64[s]")
    np.testing.assert_array_equal(weekday, dates.day_of_week)
    np.testing.assert_array_equal(of_month + 1, dates.day)
    np.testing.assert_array_equal(of_year, (dates - pd.DatetimeIndex(march)).days)
    np.testing.assert_array_equal(hour // 1, dates.hour)


def test_a_missing_date_has_no_parts():
    assert np.isnan(calendar_parts(ops.array([MISSING_DATE], "int64"))).all()


@given(st.lists(st.floats(-1e300, 1e300) | st.just(np.nan), min_size=2, max_size=30))
def test_any_numbers_give_bounded_features_in_their_own_order(column):
    encoder, values = fit("number", a=column, b=range(len(column)))
    features, known = encoder.encode(values), ~np.isnan(column)
    assert np.abs(features["numbers"]).max() <= 3
    codes = (features["levels"] + ROUNDING).astype(int)
    assert (codes < encoder.find(TableEncoding).sizes).all()
    np.testing.assert_array_equal(codes[:, 0] == 0, ~known)
    order = np.argsort(values["a"][known])
    assert (np.diff(features["levels"][known, 0][order]) >= 0).all()


@given(st.integers(0, 10**6), st.sampled_from([3, 300, 20_000]))
@settings(max_examples=12)
def test_the_shortcut_gives_the_graphs_features(seed, rows):
    random = np.random.default_rng(seed)

    def draw():
        gaps = np.where(random.random(rows) < 0.1, np.nan, 1)
        dates = random.integers(0, 10**9, rows)
        return {
            "smooth": random.standard_cauchy(rows),
            "spiky": np.maximum(0, random.lognormal(0, 5, rows) - 1) * gaps,
            "few": random.integers(0, 5, rows) * gaps,
            "day": np.where(gaps == 1, dates, MISSING_DATE),
            "word": np.array([f"w{each}" for each in random.zipf(2, rows)], object),
        }

    kinds = {"day": "date", "word": "category"}
    values, later = draw(), draw()
    later["smooth"][0] = np.nan
    schema = Schema(tuple(Column(name, kinds.get(name, "number")) for name in values), ())
    encoder = Encoder.fit(schema, values)
    inputs = encoder.inputs()
    model = keras.Model(inputs, encoder.features(inputs))
    for each in (values, later):
        graph = model({name: tf.constant(column) for name, column in each.items()})
        for name, feature in encoder.encode(each).items():
            np.testing.assert_allclose(feature, graph[name], atol=2e-4)


def test_levels_interpolate_between_the_values_seen():
    encoder, _ = fit("number", a=[10, 20, 30, 40, 50])
    levels = encoder.encode({"a": np.array([-1e9, 10, 25, 50, 1e9, np.nan])})["levels"][:, 0]
    np.testing.assert_allclose(levels, [1, 1, 2.5, 5, 5, 3], atol=0.01)


def test_timestamps_that_float32_would_round_stay_apart():
    encoder, values = fit("number", a=1.7e12 + np.arange(50))
    assert len(np.unique(encoder.encode(values)["numbers"])) == 50


def test_a_frequent_value_keeps_a_level_of_its_own_among_many():
    column = np.r_[np.random.default_rng(0).normal(size=5000), np.full(200, 0.123)]
    encoder, values = fit("number", a=column)
    level = encoder.encode(values)["levels"][-1, 0]
    assert level == round(level)


def test_categories_are_coded_by_frequency_within_their_own_column():
    odd = ["[UNK]", "two\nlines", "日本語", ""]
    encoder, _ = fit("category", a=["x"] * 5 + ["y"] * 2 + ["once"], b=odd * 2)
    stored = Encoder.from_json(json.loads(json.dumps(encoder.to_json())))
    rows = {"a": ["x", "y", "once", "new", "日本語"], "b": [*sorted(odd), "x"]}
    levels = stored.encode({name: np.array(each, object) for name, each in rows.items()})["levels"]
    np.testing.assert_array_equal(levels.T, [[1, 2, 0, 0, 0], [1, 2, 3, 4, 0]])


@given(st.lists(st.text("ab_./ é1", max_size=3), unique=True))
def test_input_names_are_distinct_identifiers(columns):
    names = input_names(columns)
    assert len(set(names)) == len(columns)
    assert all(name.isidentifier() and name.isascii() for name in names)


@given(st.lists(st.integers(-3, 3) | st.sampled_from([0.5, np.nan, np.inf, 1e300]), min_size=1))
def test_distinct_numbers_spread_back_to_the_column(numbers):
    column = np.array(numbers * 60, np.float64)
    np.testing.assert_array_equal(bulk.distinct(column), column)
