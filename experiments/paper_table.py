"""Repeats Table 1 of Cortes et al. (2017): test accuracy on five pairs of CIFAR-10 classes.

    python experiments/paper_table.py FOLDER [--folds 0 1] [--methods paper] [--pairs cat-dog]

FOLDER holds CLASS.npz files with uint8 images under `train` and `test`. A pair's 12,000 images are
dealt into ten folds: one tests, the next validates, and eight train. Each method's
hyper-parameters are chosen by accuracy on the validation fold. Needs scikit-image.
"""

import argparse
import copy
import functools
import itertools
import tempfile
from pathlib import Path

import numpy as np
from skimage.color import rgb2gray
from skimage.feature import hog
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import adanet_keras as adanet

PAIRS = ("deer-truck", "deer-horse", "automobile-truck", "cat-dog", "dog-horse")


@functools.cache
def describe(path):
    """144 gradient features (4 × 4 cells in one block, 9 orientations) and 10 of intensity."""
    with np.load(path) as stored:
        images = np.concatenate([stored["train"], stored["test"]])
    gradients = [hog(image, 9, (8, 8), (4, 4), channel_axis=-1) for image in images]
    shades = [np.histogram(grey, 10, (0, 1))[0] / grey.size for grey in rgb2gray(images)]
    return np.hstack([gradients, shades]).astype(np.float32)


def split(folder, pair, fold):
    """Returns standardised (features, labels) for training, validation and testing."""
    classes = [describe(folder / f"{name}.npz") for name in pair.split("-")]
    features, labels = np.vstack(classes), np.repeat([0, 1], [len(each) for each in classes])
    place = (np.random.default_rng(0).permutation(len(labels)) - fold) % 10
    features = StandardScaler().fit(features[place > 1]).transform(features)
    return [(features[rows], labels[rows]) for rows in (place > 1, place == 1, place == 0)]


def accuracy(model, rows):
    return np.mean(model.predict(rows[0]) == rows[1])


def logistic(train, validation, folder):
    for strength in (1e-3, 1e-2, 1e-1, 1):
        yield f"C={strength}", LogisticRegression(C=strength, max_iter=500).fit(*train)


def mlp(train, validation, folder):
    """Yields every second epoch, so the validation fold also says when to stop."""
    for sizes, decay in itertools.product([(150,), (512,), (150, 150)], (0.01, 0.3)):
        model = MLPClassifier(sizes, alpha=decay, batch_size=100, random_state=0)
        for epoch in range(1, 21):
            model.partial_fit(*train, classes=[0, 1])
            if epoch % 2 == 0:
                yield f"{sizes} alpha={decay} epochs={epoch}", copy.deepcopy(model)


def paper(train, validation, folder):
    for units in (150, 250):
        estimator = adanet.Estimator(folder / str(units), generator="paper", layer_size=units)
        estimator.train(train, validation=validation, max_iterations=30, quiet=True)
        yield f"B={units}, {[each['name'] for each in estimator.summary()['members']]}", estimator


def default(train, validation, folder):
    """Has nothing to choose, and draws its own folds from the training and validation rows."""
    rows = tuple(map(np.concatenate, zip(train, validation, strict=True)))
    yield "time_limit=20", adanet.Estimator(folder, quiet=True).train(rows, time_limit=20)


METHODS = {method.__name__: method for method in (logistic, mlp, paper, default)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--folds", nargs="+", type=int, choices=range(10), default=range(10))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--pairs", nargs="+", default=PAIRS)
    arguments = parser.parse_args()
    for pair, method in itertools.product(arguments.pairs, arguments.methods):
        scores = []
        for fold in arguments.folds:
            train, validation, test = split(arguments.folder, pair, fold)
            with tempfile.TemporaryDirectory() as folder:
                models = METHODS[method](train, validation, Path(folder))
                scored = ((accuracy(model, validation), name, model) for name, model in models)
                _, choice, model = max(scored, key=lambda each: each[0])
                scores.append(accuracy(model, test))
            print(f"  fold {fold}: {scores[-1]:.4f} with {choice}", flush=True)
        print(f"{pair} {method}: {np.mean(scores):.4f} over {len(scores)} fold(s)", flush=True)


if __name__ == "__main__":
    main()
