"""Made-up rows on which to compare an export with the estimator. A run stores no real ones."""

import numpy as np

from adanet_keras.data.examples import MISSING_DATE, Examples
from adanet_keras.data.schema import Column
from adanet_keras.encoding import Encoder, TableEncoding

_SENTENCES = ("It was the best, and not bad at all!", "Größe: 12 € ÉTÉ", "東京は晴れです", "")


def probe_rows(encoder: Encoder, count: int) -> Examples:
    """Returns rows like those of training, the last of which has every value missing."""
    random = np.random.default_rng(0)
    table = encoder.find(TableEncoding)
    return Examples({c.name: _values(c, table, count, random) for c in encoder.schema.columns})


def _values(
    column: Column, table: TableEncoding | None, count: int, random: np.random.Generator
) -> np.ndarray:
    if column.kind == "image":
        return random.integers(0, 256, (count, *column.shape), np.uint8)
    if column.kind == "tensor":
        return random.random((count, *column.shape), np.float32)
    if column.kind == "text":
        return np.array([*np.resize(_SENTENCES, count - 1).tolist(), ""], object)
    assert table is not None
    if column.kind == "category":
        words = [*table.vocabularies[column.name], "never seen"]
        return np.array([*(words[i] for i in random.integers(len(words), size=count - 1)), ""], "O")
    if column.kind == "date":
        return np.append(random.integers(10**9, 2 * 10**9, count - 1), MISSING_DATE)
    scale = table.scales[list(table.numbers).index(column.name)]
    return np.append(scale.center + scale.spread * random.uniform(-1, 1, count - 1), np.nan)
