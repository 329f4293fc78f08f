import csv
import io
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adanet_keras import cores
from adanet_keras.data.cells import Cells
from adanet_keras.data.options import DataOptions
from adanet_keras.data.sources import delimited
from adanet_keras.data.sources.request import Request
from adanet_keras.errors import InputError

LAYOUT = delimited.Layout(",", ["a", "b"], 1, False)


def blocks(text, size, encoding="utf-8", threads=3, piece=2**20, repeating=()):
    layout = replace(LAYOUT, repeating=repeating)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_BYTES", size)
        patch.setattr(delimited, "_PIECE_BYTES", piece)
        patch.setattr(cores, "usable_cores", lambda: threads)
        return list(delimited.read(lambda: io.BytesIO(text.encode(encoding)), layout, encoding))


def rows_of(blocks):
    columns = ([cells.values.to_pylist() for cells in b.rows.every_column] for b in blocks)
    return [[a or "", b or ""] for each in columns for a, b in zip(*each, strict=True)]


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
    st.integers(16, 80),
    st.sampled_from([(), ("a",), ("a", "b")]),
)
def test_every_row_comes_once_wherever_blocks_end(
    plain, broken, ending, encoding, size, threads, piece, repeating
):
    text = written(plain + broken, ending)
    assert rows_of(blocks(text, size, encoding, threads, piece, repeating)) == plain + broken


def test_a_quoted_line_that_looks_like_a_row_stays_in_its_cell():
    text = "a,b\n" + "1,2\n" * 20 + '3,"4\n5,6\n7,8"\n' + '9" nail,0\n' * 20
    expected = [["1", "2"]] * 20 + [["3", "4\n5,6\n7,8"]] + [['9" nail', "0"]] * 20
    for size in range(20, 100):
        assert rows_of(blocks(text, size)) == expected
        assert rows_of(blocks(text, 1000, piece=size)) == expected


@pytest.mark.parametrize("repeating", [(), ("b",)])
def test_blocks_are_arrows_own_since_a_streamed_run_keeps_their_checksum(repeating):
    text = "a,b\n" + "".join(f"{row},{'x' * (row % 70 // 10)}\n" for row in range(500))
    reading, *options = delimited._options(LAYOUT)
    reading.block_size = 333
    arrows = pa.csv.open_csv(io.BytesIO(text.encode()), reading, *options)
    for ours, theirs in zip(blocks(text, 333, piece=100, repeating=repeating), arrows, strict=True):
        assert (ours.height, ours.nbytes) == (len(theirs), theirs.get_total_buffer_size())
        for cells, plain in zip(ours.rows.every_column, map(Cells, theirs.columns), strict=True):
            assert (cells.text_bytes, cells.content()) == (plain.text_bytes, plain.content())


def test_only_columns_that_repeat_are_read_as_codes():
    text = "id,kind\n" + "".join(f"{row},{'abc'[row % 3]}\n" for row in range(50))
    layout = delimited.find_layout(lambda: io.BytesIO(text.encode()), Request(DataOptions()))
    assert layout.repeating == ["kind"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("1,2,3\n", "3 on line 102"), ('1,"2\n', "line 102"), ("1," + "x" * 200 + "\n", "at most 64")],
)
def test_a_fault_in_a_late_block_is_named(fault, message):
    with pytest.raises(InputError, match=message):
        blocks("a,b\n" + "1,2\n" * 100 + fault + "1,2\n" * 100, 64)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_windows_line_break_in_a_cell_stays_whole_where_a_block_ends(encoding):
    expected = [["1", "2\r\n3"]] * 20
    for size in range(32, 64):
        assert rows_of(blocks(written(expected, "\r\n"), size, encoding)) == expected
