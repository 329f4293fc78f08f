import functools
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import adanet_keras as adanet

# As in the binary and on Dask workers.
os.environ["TF_NUM_INTRAOP_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def first_layer_names():
    """Restarts Keras' numbering as a new process does, where it clashes with a worker thread's."""
    import keras

    keras.backend.clear_session(free_memory=False)


def make_table(rows=240, seed=0):
    """A table with every kind of cell, whose labels depend on a number, a category and a date."""
    random = np.random.default_rng(seed)
    size, colour = random.normal(size=rows), random.choice(["red", "green", "None"], rows)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, rows), "D")
    signal = 2 * size + 2 * (colour == "red") - 2 * (day.day_of_week > 4)
    noisy = signal + random.normal(0, 0.3, rows)
    return pd.DataFrame(
        {
            "size (cm)": size,
            "colour": colour,
            "day": day,
            "gappy": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "answer": np.where(noisy > 0, "yes", "no"),
            "grade": np.digitize(noisy, [-1, 1]) * 10,
            "amount": 1000 + 50 * noisy,
        }
    )


@pytest.fixture(scope="session")
def table():
    """Makes a table with one of the labels `answer` (binary), `grade` (3 classes) or `amount`."""

    def make(label="answer", rows=240, seed=0):
        others = {"answer", "grade", "amount"} - {label}
        return make_table(rows, seed).drop(columns=list(others))

    return make


@pytest.fixture(scope="session")
def trained(table, tmp_path_factory):
    """Gives the Estimator of a short default search on a label. Tests must not change it."""

    @functools.cache
    def train(label="answer"):
        estimator = adanet.Estimator(tmp_path_factory.mktemp(label) / "run", quiet=True)
        return estimator.train(table(label), label, max_iterations=2, folds=2)

    return train


@pytest.fixture(scope="session")
def sample_of():
    """Encodes a table and splits it, as a search would."""
    from adanet_keras.data.folds import make_folds
    from adanet_keras.data.loading import load_training
    from adanet_keras.encoding import Encoder
    from adanet_keras.ensemble.targets import head_for
    from adanet_keras.subnetworks.sample import Sample

    def make(rows, label, folds=1):
        data = load_training(rows, label, adanet.Config())
        encoder = Encoder.fit(data.schema, data.examples.features)
        features, splits = encoder.encode(data.examples.features), make_folds(data, folds, 0, 0.25)
        head = head_for(data.schema.targets)
        return Sample(head, encoder, features, data.examples.labels, None, splits)

    return make
