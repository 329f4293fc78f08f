"""The default search on text, beside TF-IDF with logistic regression, and on a mixed table.

python experiments/texts.py --text=FOLDER --time_limit=60
python experiments/texts.py --mixed=FOLDER --time_limit=30

A folder holds NAME/train.csv.gz and NAME/test.csv.gz for each data set, with the label last.
A mixed table is searched twice: with its text columns and without them.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import tensorflow as tf
from absl import app, flags
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import adanet_keras as adanet

TEXT = flags.DEFINE_string("text", None, "Folder of text classification sets.")
MIXED = flags.DEFINE_string("mixed", None, "Folder of tables with a text column.")
TIME_LIMIT = flags.DEFINE_float("time_limit", 60, "Seconds for each search.")
flags.mark_flags_as_mutual_exclusive([TEXT, MIXED], required=True)


def search(title: str, folder: Path, **options: Any) -> list[str]:
    """Prints the test scores, and returns the columns that were read as text."""
    train, test = folder / "train.csv.gz", folder / "test.csv.gz"
    label = pd.read_csv(train, nrows=0).columns[-1]
    with tempfile.TemporaryDirectory() as run:
        started = time.monotonic()
        estimator = adanet.Estimator(run, time_limit=TIME_LIMIT.value, **options)
        estimator.train(train, label)
        seconds, parameters = time.monotonic() - started, estimator.summary()["parameters"]
        scores = ", ".join(f"{k} {value:.4f}" for k, value in estimator.evaluate(test).items())
    print(f"{title}: {scores} in {seconds:.0f} s, {parameters:,} parameters")
    return [column.name for column in estimator.schema.columns if column.kind == "text"]


def baseline(folder: Path) -> None:
    train, test = (
        pd.read_csv(folder / f"{split}.csv.gz", keep_default_na=False)
        for split in ("train", "test")
    )
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    started, model = (
        time.monotonic(),
        make_pipeline(features, LogisticRegression(C=30, max_iter=300)),
    )
    model.fit(train.iloc[:, 0], train.iloc[:, -1])
    seconds, accuracy = time.monotonic() - started, model.score(test.iloc[:, 0], test.iloc[:, -1])
    print(f"{folder.name}, logistic regression: accuracy {accuracy:.4f} in {seconds:.0f} s")


def main(_: list[str]) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)  # As the binary does.
    for path in sorted(Path(TEXT.value or MIXED.value).glob("*/train.csv.gz")):
        folder = path.parent
        texts = search(folder.name, folder)
        if TEXT.value:
            baseline(folder)
        else:
            ignored = [f"{name}:ignore" for name in texts]
            search(f"{folder.name} without {', '.join(texts)}", folder, column_types=ignored)


if __name__ == "__main__":
    app.run(main)
