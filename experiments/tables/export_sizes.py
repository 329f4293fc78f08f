"""Prints the size of each run's Keras export, and their geometric mean.

    python experiments/tables/export_sizes.py KEPT/adanet_30_*

The runs are those that `benchmark.py --keep KEPT` leaves. A run's directory is larger than its
export, because it also holds held-out logits and logs.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import adanet_keras as adanet


def megabytes(run: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        adanet.Estimator.load(run).export(path, "keras")
        size = path.stat().st_size / 1e6
    print(f"{Path(run).name}: {size:.1f} MB", flush=True)
    return size


if __name__ == "__main__":
    print(f"Geometric mean: {statistics.geometric_mean(map(megabytes, sys.argv[1:])):.1f} MB")
