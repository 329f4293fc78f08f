"""AutoKeras' ImageClassifier within a time limit. images.py runs this in AutoKeras' environment.

AutoKeras has no time limit of its own. This trains its first trial, a plain CNN, until the time
is up, and scores the best checkpoint. Its next two trials would download pretrained weights.
"""

import sys
import time
from pathlib import Path

import autokeras
import keras
import numpy as np


class Deadline(keras.callbacks.Callback):
    def __init__(self, moment: float) -> None:
        super().__init__()
        self.moment = moment

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self.model.stop_training |= time.monotonic() > self.moment


def main(folder: str, time_limit: str) -> None:
    images, labels, test_images, test_labels = np.load(Path(folder, "data.npz")).values()
    started, cut = time.monotonic(), len(images) * 9 // 10
    classifier = autokeras.ImageClassifier(max_trials=1, directory=folder, seed=0)
    # Given validation data and early stopping, it keeps the trial's model and does not train anew.
    classifier.fit(
        images[:cut],
        labels[:cut],
        epochs=1000,
        validation_data=(images[cut:], labels[cut:]),
        callbacks=[
            Deadline(started + float(time_limit)),
            keras.callbacks.EarlyStopping(patience=10),
        ],
        verbose=0,
    )
    seconds = time.monotonic() - started
    predictions = classifier.predict(test_images, verbose=0).ravel().astype(float)
    accuracy, parameters = (
        np.mean(predictions == test_labels),
        classifier.export_model().count_params(),
    )
    print(f"AutoKeras: accuracy {accuracy:.4f} in {seconds:.0f} s, {parameters:,} parameters")


if __name__ == "__main__":
    main(*sys.argv[1:])
