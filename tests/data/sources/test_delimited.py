import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adanet_keras import cores
from adanet_keras.data.sources import delimited
from adanet_keras.errors import InputError

LAYOUT = delimited.Layout(",", ["a", "b"], 1, False)


def blocks(text, size, encoding="utf-8", threads=3):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_BYTES", size)
        patch.setattr(cores, "usable_cores", lambda: threads)
        return list(delimited.read(lambda: io.BytesIO(text.encode(encoding)), LAYOUT, encoding))


def rows_of(tables):
    return [[row["a"] or "", row["b"] or ""] for table in tables for row in table.to_pylist()]


def written(rows, ending):
    file = io.StringIO(newline="")
    csv.writer(file, lineterminator=ending, quoting=csv.QUOTE_ALL).writerows([["a", "b"], *rows])
    return file.getvalue()


def rows(alphabet):
    return st.lists(st.lists(st.text(alphabet, max_size=4), min_size=2, max_size=2), max_size=20)


@given(
    rows('xé,"'),
    rows('xé,"\n\r'),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    st.integers(32, 80),
    st.sampled_from([1, 3]),
)
def test_every_row_comes_once_wherever_blocks_end(plain, broken, ending, encoding, size, threads):
    text = written(plain + broken, ending)
    assert rows_of(blocks(text, size, encoding, threads)) == plain + broken


def test_a_quoted_line_that_looks_like_a_row_stays_in_its_cell():
    text = "a,b\n" + "1,2\n" * 20 + '3,"4\n5,6\n7,8"\n' + '9" nail,0\n' * 20
    expected = [["1", "2"]] * 20 + [["3", "4\n5,6\n7,8"]] + [['9" nail', "0"]] * 20
    for size in range(20, 100):
        assert rows_of(blocks(text, size)) == expected


def test_blocks_are_arrows_own_since_a_streamed_run_keeps_their_checksum():
    text = "a,b\n" + "".join(f"{row},{'x' * (row % 7)}\n" for row in range(500))
    options = delimited._options(LAYOUT, 333, "utf8")
    arrows = pa.csv.open_csv(io.BytesIO(text.encode()), *options)
    assert list(map(len, blocks(text, 333))) == list(map(len, arrows))


@pytest.mark.parametrize(
    ("fault", "message"),
    [("1,2,3\n", "3 on line 102"), ('1,"2\n', "line 102"), ("1," + "x" * 200 + "\n", "at most 64")],
)
def test_a_fault_in_a_late_block_is_named(fault, message):
    with pytest.raises(InputError, match=message):
        blocks("a,b\n" + "1,2\n" * 100 + fault + "1,2\n" * 100, 64)
