from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from adanet_keras.data.examples import MISSING_DATE
from adanet_keras.errors import InputError

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", "+2", ".5", "None", "-"], [1000, 2, 0.5, NAN, NAN]),
        (["(1.5)", "2-", "−3", "４"], [-1.5, -2, -3, 4]),
        (["$1,234.50", "-$2", "$3"], [1234.5, -2, 3]),
        (["12,5 kg", "3 kg"], [12.5, 3]),
        (["45%", "0.5%"], [45, 0.5]),
        (["1'234", "1,23,456"], [1234, 123456]),
        (["TRUE", "false", ""], [1, 0, NAN]),
        ([1, np.inf, -np.inf, 2], [1, NAN, NAN, 2]),
        ([1.234, "n/a", 2], [1.234, NAN, 2]),
        ([Decimal("1.5"), None, Decimal(2)], [1.5, NAN, 2]),
        (pd.array([1, None, 2], "Int64"), [1, NAN, 2]),
        (pd.array([True, None, False], "boolean"), [1, NAN, 0]),
        (pd.to_timedelta(["1min", None, "2s"]), [60, NAN, 2]),
    ],
)
def test_numbers(cells, expected, column):
    schema, values, _ = column(cells)
    assert schema.kind == "number"
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "07", "7"],
        ["None", "Some", ""],
        ["NA", "DE", ""],
        ["+", "-"],
        ["A1", "A2", "A3"],
        ["1.2.10", "1.3.11"],
        ["0%"] * 50 + ["11 - 23%", "1 - 10%", "100%"],
    ],
)
def test_categories_stay_as_written(cells, column):
    schema, values, _ = column(cells * 2)
    assert (schema.kind, values.tolist()) == ("category", cells * 2)


def test_a_whole_number_is_one_category_however_it_is_typed(column):
    _, values, _ = column([3, 3.0, "3", "3.0", None, 4], column_types=("x:category",))
    assert values.tolist() == ["3", "3", "3", "3", "", "4"]


def test_a_stray_word_is_reported_and_the_column_stays_numeric(column):
    schema, values, notes = column([*map(str, range(30)), "oops"])
    assert schema.kind == "number" and np.isnan(values[-1]) and "'oops'" in notes


def test_numbers_among_many_words_are_categories_with_a_note(column):
    schema, _, notes = column(["1", "2", "3", "many", "few"] * 10)
    assert schema.kind == "category" and "--column_types=x:number" in notes


def test_values_that_differ_only_in_case_draw_a_note(column):
    assert "'Oslo', 'OSLO'" in column(["Oslo", "OSLO", "Bern"] * 2)[2]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-01 00:00:01", "", "1969-12-31 23:59:59"],
        ["2024-03-01T01:00:01.5+01:00", "n/a", "31 Dec 1969 11:59:59 PM"],
        pd.to_datetime([1709251201, None, -1], unit="s", utc=True).tz_convert("Asia/Tokyo"),
    ],
)
def test_times_keep_every_second(cells, column):
    assert column(cells)[1].tolist() == [1709251201, MISSING_DATE, -1]


def test_ambiguous_dates_name_their_flag_and_the_answer_is_stored(train, read):
    source = {"x": ["01/02/1970", "02/01/1970"], "y": [0, 1]}
    with pytest.raises(InputError, match=r"--date_order.*01/02/1970"):
        train(source)
    data = train(source, date_order="dmy")
    assert read({"x": "03/01/1970"}, data).features["x"] == [2 * 86400]
    with pytest.raises(InputError, match=r"one order.*01/13/1970"):
        read({"x": "01/13/1970"}, data)


@pytest.mark.parametrize("template", ["a quiet room near gate {}", "駅に近い静かな部屋{}"])
def test_free_text(template, column):
    assert column([template.format(i) for i in range(40)])[0].kind == "text"
    assert column([template.format(i % 4) for i in range(40)])[0].kind == "category"


def test_many_distinct_values_that_repeat_are_a_category(column):
    assert column([f"u{i % 100_000}" for i in range(120_000)])[0].kind == "category"


def test_useless_columns_are_left_out_and_can_be_asked_back(frame, train):
    rows = range(len(frame))
    frame = frame.assign(same=1, void=None, user_id=rows, key=[f"k{i}" for i in rows], step=rows)
    schema = train(frame).schema
    assert list(schema.left_out) == ["same", "void", "user_id", "key"]
    assert "Left out (constant): 'same'" in schema.describe()
    schema = train(frame, column_types=("user_id:number", "Town:ignore")).schema
    assert set(schema.left_out) == {"same", "void", "key", "town"}


def test_an_override_must_fit(frame, train):
    with pytest.raises(InputError, match="'town' must hold numbers"):
        train(frame, column_types=("town:number",))
    with pytest.raises(InputError, match="column 'twon'"):
        train(frame, column_types=("twon:text",))
    with pytest.raises(InputError, match="NAME:KIND"):
        train(frame, column_types=("town",))


def test_mixed_objects_are_never_coerced(column):
    _, values, notes = column([*pd.date_range("2020", periods=40), 43555])
    assert values[-1] == MISSING_DATE and "'43555'" in notes
    assert column([None, [0.5, 1.0], [2.0]] * 20)[0].kind == "category"
