"""Spots a column that gives the label away."""

import numpy as np
import pandas as pd

from adanet_keras.data.examples import Examples
from adanet_keras.data.schema import Schema

_SAMPLE = 2000


def leak_warnings(schema: Schema, examples: Examples) -> list[str]:
    """Warns of each column by which, once the rows are sorted, neighbours share their label."""
    assert examples.labels is not None
    # Shuffled, so that ties do not keep the order of a file that is sorted by its label.
    rows = np.random.default_rng(0).choice(len(examples), min(len(examples), _SAMPLE), False)
    labels = examples.labels[rows]
    warnings = []
    for column in schema.columns:
        if column.kind not in ("number", "category", "date"):
            continue
        values = np.asarray(examples.features[column.name][rows])
        order = np.argsort(pd.factorize(values)[0] if values.dtype == object else values)
        for target, label in zip(schema.targets, labels.T, strict=True):
            steps, chance = np.diff(label[order]), np.diff(label)
            if target.task == "regression":
                leaks = len(rows) >= 50 and np.abs(steps).sum() < 0.03 * np.abs(chance).sum()
            else:
                needed = len(target.classes) - 1
                extra, by_chance = (np.count_nonzero(s) - needed for s in (steps, chance))
                leaks = by_chance >= 15 and extra <= 0.02 * by_chance
            if leaks:
                warnings.append(
                    f"Warning: column {column.name!r} alone gives the label {target.name!r} away. "
                    "If it is not known at prediction time, that is a leak: pass "
                    f"--column_types={column.name}:ignore."
                )
    return warnings
