import numpy as np
import pandas as pd
import pytest

from adanet_keras.data.loading import load_examples, load_training
from adanet_keras.data.options import DataOptions


@pytest.fixture
def frame():
    """A small table with every ordinary kind of column, and gaps."""
    rng = np.random.default_rng(0)
    rows = 60
    table = pd.DataFrame(
        {
            "size": rng.normal(0, 3000, rows).round(2),
            "rooms": rng.integers(1, 2500, rows),
            "town": rng.choice(["Évry", "St. Ives, Cornwall", "Oslo"], rows),
            "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "y": rng.choice(["<=50K", ">50K"], rows),
        }
    )
    table.loc[3, "size"] = table.loc[5, "town"] = table.loc[7, "sold"] = None
    return table


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def train():
    def load(source, label="y", sample_weight=None, validation=None, hold=np.inf, **options):
        return load_training(
            source,
            label,
            DataOptions(**options),
            sample_weight=sample_weight,
            validation=validation,
            hold=hold,
        )

    return load


@pytest.fixture
def read():
    def load(source, data, labelled=False, label=None, **options):
        return load_examples(
            source, data.schema, DataOptions(**options), labelled=labelled, label=label
        )

    return load


@pytest.fixture
def column(train):
    """Trains on a column `x` of the given cells, and returns its schema, values and notes."""

    def load(cells, **options):
        rows = np.arange(len(cells))
        data = train({"x": cells, "other": rows % 3, "y": rows % 2}, **options)
        values = np.asarray(data.examples.features.get("x"))
        return data.schema.columns[0], values, " ".join(data.notes)

    return load
