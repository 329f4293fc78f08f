"""Searches on two logical CPUs, which a process must ask for first. test_replicas.py runs this."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

import adanet_keras as adanet

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
folder = Path(sys.argv[1])
options = {"quiet": True, "tensorboard": False, "folds": 1, "max_iterations": 1}


def search(name, *data, **more):
    return adanet.Estimator(folder / name, **options | more).train(*data)


rows = pd.read_parquet(folder / "rows.parquet")
alone = search("alone", rows, "answer", iteration_steps=30)
with strategy.scope():
    mirrored = search("mirrored", rows, "answer", iteration_steps=30)
np.testing.assert_allclose(mirrored.predict_proba(rows), alone.predict_proba(rows), atol=1e-4)

# Sparse gradients.
notes = np.array([f"parcel {row} came {['late', 'early'][row % 2]} today" for row in range(80)])
with strategy.scope():
    text = search("text", {"note": notes}, np.arange(80) % 2, iteration_steps=20)
assert text.predict({"note": ["came late", "came early"]}).tolist() == [0, 1]

# Batch normalisation: the stored member must be the one whose held-out logits were scored.
random = np.random.default_rng(0)
bright = np.arange(120) % 2
pixels = (random.integers(0, 200, (120, 8, 8, 1)) + 30 * bright[:, None, None, None]).astype("u1")
held_out = pixels[99:], bright[99:]
with strategy.scope():
    images = adanet.Estimator(folder / "images", iteration_steps=20, time_limit=3, **options)
    images.train(pixels[:99], bright[:99], validation=held_out)
scored = images.run.iterations[-1].metrics["log_loss"]
np.testing.assert_allclose(images.evaluate(*held_out)["log_loss"], scored, atol=0.02)
