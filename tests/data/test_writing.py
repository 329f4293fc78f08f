import csv

import pandas as pd
import pytest

from adanet_keras.data.writing import write_predictions
from adanet_keras.errors import InputError


def written(labels, path):
    chunks = [pd.DataFrame({labels[0]: [label], "p": [-0.5]}) for label in labels]
    write_predictions(chunks, path)
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert [row[1] for row in rows] == ["p"] + ["-0.5"] * len(labels)
    return [row[0] for row in rows]


def test_ordinary_labels_are_unchanged(tmp_path):
    labels = ["-1", "+", "-", "<=50K", "+1.5e3", "a=b", 'é, "q"', "1;-2"]
    assert written(labels, tmp_path / "out.csv")[1:] == labels


def test_no_cell_or_header_can_run_as_a_formula(tmp_path):
    labels = ["=1+1", "+SUM(A1)", "-2+3", "@A1", " =1", "\t1", "＝1"]
    assert written(labels, tmp_path / "out.csv") == [f"'{label}" for label in labels[:1] + labels]
    assert written(["a;=SUM(A1)", "a\r=1"], tmp_path / "out.csv")[1:] == ["a;'=SUM(A1)", "a\n=1"]


def test_a_failure_leaves_the_earlier_file(tmp_path):
    def chunks():
        yield pd.DataFrame({"prediction": [1]})
        raise InputError("ragged")

    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(InputError, match="ragged"):
        write_predictions(chunks(), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"
    with pytest.raises(InputError, match="can be written"):
        write_predictions([], tmp_path)
