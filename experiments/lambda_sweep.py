"""Plots how mixture weights move to simpler members as λ rises, beside uniform weights.

    python experiments/lambda_sweep.py FOLDER sweep.png

FOLDER holds train.csv.gz and test.csv.gz: columns of numbers, then a label with two values.
Five networks train once, and F is solved for each λ on a validation split. Needs matplotlib.
"""

import argparse
import functools
import tempfile
from pathlib import Path

import keras
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import adanet_keras as adanet

LAMBDAS = np.logspace(-4, -0.5, 29)
DEPTHS = range(5)


def network(depth, outputs):
    hidden = [keras.layers.Dense(64, "relu") for _ in range(depth)]
    return keras.Sequential([*hidden, keras.layers.Dense(outputs)])


def member_logits(estimator, rows):
    """Returns [rows, members, 1] logits, and labels of 0 and 1."""
    columns = {name: values.to_numpy(float) for name, values in rows.iloc[:, :-1].items()}
    models = [estimator.ensemble.member_model(each.name) for each in estimator.ensemble.members]
    labels = rows.iloc[:, -1] == estimator.classes[1]
    return np.stack([model(columns) for model in models], axis=1), labels.to_numpy()


def plot(weights, losses, uniform, path):
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    colours = plt.colormaps["viridis"](np.linspace(0.9, 0.1, len(DEPTHS)))
    left.stackplot(LAMBDAS, weights.T, labels=DEPTHS, colors=colours)
    left.set(xscale="log", xlabel="λ", ylabel="mixture weight", xlim=LAMBDAS[[0, -1]])
    left.legend(title="hidden layers", loc="upper left", bbox_to_anchor=(1, 1), reverse=True)
    right.plot(LAMBDAS, losses, label="learned weights")
    right.axhline(uniform, color="grey", linestyle="--", label="uniform weights")
    right.set(xscale="log", xlabel="λ", ylabel="test log loss", xlim=LAMBDAS[[0, -1]])
    right.legend()
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()
    rows, test = (pd.read_csv(arguments.folder / f"{name}.csv.gz") for name in ("train", "test"))
    train, validation = train_test_split(rows, test_size=0.25, random_state=0)
    entries = {f"depth_{depth}": functools.partial(network, depth) for depth in DEPTHS}
    pool = adanet.Pool(entries, adanet.Recipe(epochs=60))
    with tempfile.TemporaryDirectory() as folder:
        estimator = adanet.Estimator(folder, generator=pool, ensembler="mean", strategy="all")
        estimator.train(train, rows.columns[-1], validation=validation, max_iterations=1)

    head, uniform = adanet.heads.Binary(), estimator.evaluate(test)["log_loss"]
    complexities = np.array([member.complexity for member in estimator.ensemble.members])
    held_out, (logits, labels) = (member_logits(estimator, each) for each in (validation, test))
    weights, losses = [], []
    for price in LAMBDAS:
        found = adanet.solve_mixture(
            *held_out, head, price * complexities, bias=True, nonnegative=True
        )
        weights.append(found.weights)
        losses.append(head.metrics(found.weights @ logits + found.bias, labels)["log_loss"])
        print(f"λ {price:.1e}  weights {found.weights.round(2)}  test log loss {losses[-1]:.4f}")
    print(f"uniform weights: test log loss {uniform:.4f}")
    plot(np.array(weights), losses, uniform, arguments.image)


if __name__ == "__main__":
    main()
