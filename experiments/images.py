"""Test accuracy of the default search on Fashion-MNIST, or on five pairs of CIFAR-10 classes.

python experiments/images.py --fashion_mnist=FOLDER --time_limit=60 [--autokeras=PYTHON]
python experiments/images.py --cifar10=FOLDER --time_limit=120 [--pair=cat-dog]

The first folder holds the four idx files, as Debian's dataset-fashion-mnist installs them. The
second holds CLASS.npz, with the uint8 arrays `train` and `test`. PYTHON belongs to an environment
with autokeras, tensorflow and tensorboard.
"""

import gzip
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import app, flags

import adanet_keras as adanet

FASHION = flags.DEFINE_string("fashion_mnist", None, "Folder of Fashion-MNIST.")
CIFAR = flags.DEFINE_string("cifar10", None, "Folder of CIFAR-10 classes.")
TIME_LIMIT = flags.DEFINE_float("time_limit", 60, "Seconds for each search.")
AUTOKERAS = flags.DEFINE_string("autokeras", None, "Run AutoKeras instead, with this Python.")
flags.mark_flags_as_mutual_exclusive([FASHION, CIFAR], required=True)

# AdaNet's accuracy in Table 1 of Cortes et al. (2017).
PAPER = {
    "deer-truck": 0.9372,
    "deer-horse": 0.8430,
    "automobile-truck": 0.8461,
    "cat-dog": 0.6924,
    "dog-horse": 0.8350,
}
PAIRS = flags.DEFINE_multi_enum("pair", list(PAPER), list(PAPER), "CIFAR-10 pairs to run.")

Split = tuple[np.ndarray, np.ndarray]


def read_fashion(folder: Path, split: str) -> Split:
    def read(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)


def read_pair(folder: Path, pair: str, split: str) -> Split:
    names = pair.split("-")
    images = [np.load(folder / f"{name}.npz")[split] for name in names]
    return np.concatenate(images), np.repeat(names, [len(each) for each in images])


def search(title: str, train: Split, test: Split) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        estimator = adanet.Estimator(folder).train(*train, time_limit=TIME_LIMIT.value)
        seconds, accuracy = time.monotonic() - started, estimator.evaluate(*test)["accuracy"]
        parameters = estimator.summary()["parameters"]
    print(f"{title}: accuracy {accuracy:.4f} in {seconds:.0f} s, {parameters:,} parameters")
    return accuracy


def run_autokeras(python: str, train: Split, test: Split) -> None:
    script = Path(__file__).resolve().with_name("images_autokeras.py")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), *train, *test)
        subprocess.run([python, script, folder, str(TIME_LIMIT.value)], check=True)


def main(_: list[str]) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)  # As the binary does.
    if FASHION.value:
        train, test = (read_fashion(Path(FASHION.value), split) for split in ("train", "t10k"))
        if AUTOKERAS.value:
            run_autokeras(AUTOKERAS.value, train, test)
        else:
            search("Fashion-MNIST", train, test)
        return
    cuts = []
    for pair in PAIRS.value:
        paper = PAPER[pair]
        train, test = (read_pair(Path(CIFAR.value), pair, split) for split in ("train", "test"))
        accuracy = search(f"{pair} (paper {paper:.4f})", train, test)
        cuts.append(1 - (1 - accuracy) / (1 - paper))
    print(f"The paper's errors are cut by {np.mean(cuts):.0%} on average.")


if __name__ == "__main__":
    app.run(main)
