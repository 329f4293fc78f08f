import csv
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from adanet_keras.data import limits
from adanet_keras.data.examples import concatenate
from adanet_keras.data.loading import stream_examples
from adanet_keras.data.options import DataOptions
from adanet_keras.data.sources import delimited, files
from adanet_keras.errors import InputError


def text(frame, **settings):
    return frame.to_csv(index=False, **settings)


def grouped(frame, marks):
    swap = str.maketrans(",.", marks)
    return frame.assign(
        size=frame["size"].map(lambda v: f"{v:,.2f}".translate(swap), na_action="ignore"),
        rooms=frame["rooms"].map(lambda v: f"{v:,}".translate(swap)),
    )


SPELLINGS = {
    "semicolons": lambda f: text(f, sep=";"),
    "tabs": lambda f: text(f, sep="\t"),
    "bars": lambda f: text(f, sep="|"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "thousands commas": lambda f: text(grouped(f, ",.")),
    "thousands points": lambda f: text(grouped(f, ".,"), sep=";"),
    "thousands spaces": lambda f: text(grouped(f, "\xa0,"), sep=";"),
    "byte-order mark": lambda f: "\ufeff" + text(f, quoting=csv.QUOTE_ALL),
    "CRLF": lambda f: text(f, lineterminator="\r\n"),
    "CR": lambda f: text(f, lineterminator="\r"),
    "blank rows": lambda f: "\n" + text(f).replace("\n", "\n\n  \n,,,,\n", 3) + ",,,,\n",
    "title": lambda f: "Sales, by town\nExported today,,,,\n\n" + text(f),
    "separator line": lambda f: "sep=;\n" + text(f, sep=";"),
    "padded": lambda f: text(f, sep=";").replace(";", " ;  "),
    "space before quotes": lambda f: text(f, sep="\t", quoting=csv.QUOTE_ALL).replace("\t", ", "),
    "joined files": lambda f: text(f[:30]) + text(f[30:]),
    "totals": lambda f: text(f) + f",{f['rooms'].sum()},Total,,\n",
    "trailing separator": lambda f: text(f).replace("\n", ",\n"),
    "row numbers": lambda f: f.to_csv(),
    "reordered, in capitals": lambda f: text(f.iloc[:, ::-1].rename(columns=str.upper)),
    "decomposed accents": lambda f: text(f).replace("É", "E\u0301", 3),
    **{f"gaps as {gap}": lambda f, gap=gap: text(f, na_rep=gap) for gap in ("NA", "?", "null")},
    **{
        f"dates as {form}": lambda f, form=form: text(f, date_format=form)
        for form in (
            *("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y"),
            *("%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y 01:30:00 +0130"),
        )
    },
}
FORMATS = {
    **dict.fromkeys(
        ("t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "t.CSV"),
        lambda f, path: f.to_csv(path, index=False),
    ),
    "t.csv.zst": lambda f, path: path.write_bytes(pa.compress(text(f).encode(), "zstd", True)),
    "t.parquet": lambda f, path: f.set_axis(f.index[::-1].tolist()).to_parquet(path),
    "t.xlsx": lambda f, path: f.to_excel(path, index=False, startrow=2, startcol=1),
    "t.jsonl": lambda f, path: f.to_json(path, orient="records", lines=True, date_format="iso"),
    "t.json": lambda f, path: f.to_json(path, orient="records", indent=1, date_format="iso"),
}


@pytest.fixture
def assert_same(frame, train, read):
    def check(path):
        clean, other = train(frame), train(path)
        assert other.examples.fingerprint() == clean.examples.fingerprint()
        assert other.schema.targets[0].classes == clean.schema.targets[0].classes
        assert read(path, clean).fingerprint() == read(frame, clean).fingerprint()
        assert read(frame, other).fingerprint() == read(frame, clean).fingerprint()

    return check


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_reads_as_the_clean_table(name, frame, write, assert_same):
    assert_same(write(SPELLINGS[name](frame)))


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_reads_as_the_clean_table(name, frame, tmp_path, assert_same):
    FORMATS[name](frame, tmp_path / name)
    assert_same(tmp_path / name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_flag(encoding, frame, write, train):
    path = write(text(frame).encode(encoding))
    with pytest.raises(InputError, match=r"UTF-8.*--encoding"):
        train(path)
    assert train(path, encoding=encoding).schema == train(frame).schema


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "at least one row"),
        ("t.csv", "x,y\n", "at least one row"),
        ("t.csv", "x,y\n1,a\n\n2,b,c\n", "2 fields.*3 on line 4"),
        ("t.csv", 'Title\nx,y\n"1\n1",a\n2\n', "1 on line 5"),
        ("t.csv", 'x,y\n1,a\n2,"b\n3,a\n4,b\n', "quote.*line 3"),
        ("t.csv", "x,z\n1,a\n", "label column 'y'.*'x', 'z'"),
        ("t.csv", "y\na\nb\n", "besides the label"),
        ("t.csv", b"x,y\n" + b"1,a\n" * 300_000 + b"2,\xe9\n", "--encoding"),
        ("t.csv", "x,y\n" + "w" * 1_000_001 + ",a\nb,b\n", "at most 1,000,000 characters"),
        ("t.csv", "x," * 20_000 + "y\n", "at most 20,000 columns"),
        ("t.csv.gz", gzip.compress(b"x,y\n1,a\n2,b\n", mtime=0)[:-9], "undamaged"),
        ("t.parquet", "x,y\n", "undamaged"),
        ("t.xlsx", "x,y\n", "undamaged"),
        ("t.xls", "", "saved as CSV"),
        ("t.jsonl", '{"x": 1, "y": 2}\n{"x": \n', "line 2"),
        ("t.jsonl", '{"x": 1, "y": 2}\n7\n', "map column names"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_faulty_file_is_refused_with_its_cause(name, content, message, write, train):
    with pytest.raises(InputError, match=message):
        train(write(content, name))


def test_an_absent_file_is_named(tmp_path, train):
    with pytest.raises(InputError, match=r"none\.csv.*does not exist"):
        train(tmp_path / "none.csv")


def test_a_decimal_after_many_integers_stays_a_decimal(write, train):
    for delimiter, last in ((",", "1.6"), (";", "1,6")):
        rows = ["x,y", *(f"{i % 7},{i % 2}" for i in range(30_000))]
        path = write("\n".join(rows).replace(",", delimiter) + f"\n{last}{delimiter}0")
        assert train(path).examples.features["x"][-1] == 1.6


def test_an_ambiguous_mark_names_its_flag(write, train):
    path = write("x;y\n1,234;a\n2,500;b\n")
    with pytest.raises(InputError, match=r"--decimal_mark.*1,234"):
        train(path)
    assert train(path, decimal_mark=",").examples.features["x"].tolist() == [1.234, 2.5]
    assert train(path, decimal_mark=".").examples.features["x"].tolist() == [1234, 2500]


def test_a_blank_row_is_predicted_if_every_feature_may_be_missing(write, train, read):
    data = train(write("a,b,y\n1,,u\n,2,v\n3,4,u\n"))
    assert len(read(write("a,b\n1,2\n,\n3,4\n"), data)) == 3


@pytest.mark.parametrize("name", ["t.CSV", "t.parquet", "t.jsonl"])
def test_streaming_gives_every_row_in_order(name, frame, tmp_path, train, read, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_ROWS", 16)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 512)
    monkeypatch.setattr(files, "_CHUNK_CELLS", 50)
    FORMATS[name](frame, tmp_path / name)
    data = train(frame)
    chunks = list(stream_examples(tmp_path / name, data.schema, DataOptions()))
    assert len(chunks) > 3
    assert concatenate(chunks).fingerprint() == read(frame, data).fingerprint()


def test_data_that_must_be_held_is_refused_if_memory_lacks(tmp_path, train, monkeypatch):
    pd.DataFrame({"x": np.arange(300_000), "y": 0}).to_csv(tmp_path / "t.csv")
    monkeypatch.setattr(limits, "free_memory", lambda: 10**6)
    with pytest.raises(InputError, match="must fit in memory"):
        train(tmp_path / "t.csv")
