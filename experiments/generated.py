"""Generated inputs for the timing experiments. Nothing in the package was tuned on them."""

import numpy as np
import pandas as pd


def table(
    rows: int, columns: int = 20, classes: int = 2, seed: int = 0, numbers: int = 4
) -> pd.DataFrame:
    """Of every five columns, `numbers` are numbers. The label `y` depends on the first five."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)).round(4)
    signal = x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + x[:, 3] + np.sign(x[:, 4])
    signal += random.normal(0, 1 / classes, rows)
    words = np.array([f"kind {index}" for index in range(40)])
    cells = {
        f"x{i}": values if i % 5 < numbers else words[(5 * values + 20).astype(int).clip(0, 39)]
        for i, values in enumerate(x.T)
    }
    y = np.digitize(signal, 1.9 * np.linspace(-1.5, 1.5, classes + 1)[1:-1])
    return pd.DataFrame(cells | {"y": np.char.add("class ", y.astype(str))})


def texts(rows: int, words: int, seed: int = 0) -> pd.DataFrame:
    """Documents of Zipf-distributed words, in which the label `y` shifts one word in fifty."""
    random = np.random.default_rng(seed)
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (20_000, 6))
    vocabulary, y = np.array(["".join(word) for word in letters]), random.integers(0, 2, rows)
    chosen = random.zipf(1.3, (rows, words)) + 100 * y[:, None] * (random.random(words) < 0.02)
    return pd.DataFrame({"text": [" ".join(row) for row in vocabulary[chosen % 20_000]], "y": y})
