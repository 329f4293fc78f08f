"""Fixed expansions of a table's `levels`: piecewise-linear bins, one-hot codes and embedding rows.

They depend on how often each level occurs and never on a label, so every fold shares them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import keras
import numpy as np
from keras import ops

from adanet_keras.encoding.table import ROUNDING, TableEncoding, unsquash
from adanet_keras.errors import InputError
from adanet_keras.subnetworks.sample import Sample

_VALUES_TO_COUNT = 2_000_000
_MOST_ONE_HOT = 384
_MOST_BINS = 128
_FEWEST_BINS = 3
# A hat learns from its own rows alone, where a step shares those on either side.
_ROWS_PER_HAT = 200
# A squashed number beyond this, about 100 interquartile ranges, has too few digits left to undo.
_LAST_UNSQUASHED = 2.9986


@dataclass(frozen=True)
class Ramps:
    """Units that each compute slope · level + offset from one column, before an activation.

    Attributes:
        mean: Taken off after the activation.
        gain: The scale that suits the unit as an input.
    """

    column: np.ndarray
    slope: np.ndarray
    offset: np.ndarray
    mean: np.ndarray
    gain: np.ndarray

    @classmethod
    def join(cls, blocks: Sequence[Sequence[Any]]) -> "Ramps":
        columns = [np.stack(np.broadcast_arrays(*block)) for block in blocks]
        column, *rest = np.concatenate([np.zeros((5, 0)), *columns], axis=1)
        return cls(column.astype(int), *rest)

    def __len__(self) -> int:
        return len(self.column)

    def apply(self, levels: Any, activation: str | None = None, name: str | None = None) -> Any:
        """A product with a mostly zero matrix is much faster than a gather along columns."""
        kernel = np.zeros((levels.shape[1], len(self)), np.float32)
        kernel[self.column, np.arange(len(self))] = self.slope
        layer = keras.layers.Dense(len(self), activation, True, "zeros", trainable=False, name=name)
        layer.build(levels.shape)
        layer.set_weights([kernel, self.offset])
        return layer(levels)

    def steps(self, levels: Any, name: str | None = None) -> Any:
        """Each unit rises from 0 to 6 across its bin."""
        return self.apply(levels, "relu6", name) - self.mean.astype(np.float32)

    def hats(self, levels: Any, name: str | None = None) -> Any:
        """Each unit is 1 at its centre and falls to 0 at its neighbours'."""
        return ops.relu(1 - ops.abs(self.apply(levels, name=name)))


class Expansions:
    """Chooses the units of each expansion for one table."""

    def __init__(self, sample: Sample) -> None:
        encoding = sample.encoder.find(TableEncoding)
        if encoding is None:
            kinds = sorted({column.kind for column in sample.encoder.schema.columns})
            raise InputError(
                f"This search space needs numbers, categories or dates. Received: {kinds}"
            )
        levels = sample.feature("levels")
        some = slice(0, None, 1 + levels.size // max(_VALUES_TO_COUNT, 1000 * levels.shape[1]))
        self._levels = levels[some]
        self.sizes, self.ordered = encoding.sizes, len(encoding.scales)
        self._numbers = sample.feature("numbers")[some] if self.ordered else self._levels[:, :0]
        self.numbers = self._numbers.shape[1]
        codes = (self._levels + ROUNDING).astype(int).T
        pairs = zip(codes, self.sizes, strict=True)
        self._counts = [np.bincount(column, minlength=size) for column, size in pairs]

    @classmethod
    def of(cls, sample: Sample) -> "Expansions":
        """Counts a sample's levels once, for all of its candidates and folds."""
        if sample not in _COUNTED:
            _COUNTED[sample] = cls(sample)
        return _COUNTED[sample]

    def steps(self, total: int) -> Ramps:
        """About `total` piecewise-linear bins, each holding a like share of a number's rows."""
        blocks = []
        for column, bins in self._bins(total).items():
            counts = self._counts[column][1:]
            shares = np.minimum(counts, counts.sum() / bins)
            ranks = np.cumsum(np.minimum(shares, shares.sum() / bins))
            inner = 1 + np.searchsorted(ranks, np.linspace(0, ranks[-1], bins + 1)[1:-1])
            every = np.arange(1, len(counts) + 1)
            edges = every if len(every) <= bins + 1 else np.unique([1, *inner, len(counts)])
            slope = 6 / np.diff(edges)
            rising = ((every[:, None] - edges[:-1]) * slope).clip(0, 6)
            mean = counts @ rising / max(1, counts.sum())
            blocks.append((column, slope, -edges[:-1] * slope, mean, len(edges) ** -0.25 / 6))
        return Ramps.join(blocks)

    def hats(self, total: int) -> Ramps:
        """The categories' one-hot codes, and about `total` overlapping bins of the numbers."""
        blocks: list[tuple[Any, ...]] = [
            (column, 1, -codes, 0, 1) for column, codes in self._one_hot.items() if len(codes)
        ]
        for column, bins in self._bins(total, len(self._levels) // _ROWS_PER_HAT).items():
            slope = bins / (self.sizes[column] - 2)
            blocks.append((column, slope, -slope - np.arange(bins + 1), 0, 1))
        return Ramps.join(blocks)

    def ranks(self, levels: Any) -> Any:
        """Each number's rank, spread evenly with a variance near 1."""
        sizes = self.sizes[: self.ordered].astype(np.float32)
        return (levels[:, : self.ordered] - sizes / 2) * (12**0.5 / np.maximum(sizes - 1, 2))

    def proportional(self, numbers: Any) -> Any:
        """Each number without its squashing, but kept within the range that training saw."""
        seen = self._numbers.clip(-_LAST_UNSQUASHED, _LAST_UNSQUASHED)
        inside = ops.minimum(ops.maximum(numbers, seen.min(axis=0)), seen.max(axis=0))
        return unsquash(inside, ops) / np.maximum(unsquash(seen, np).std(axis=0), 0.5)

    def embedded(self, repeats: bool) -> list[int]:
        """The columns that need an embedding, with `repeats` also numbers that act as codes."""
        rows = len(self._levels)
        columns = [
            column
            for column, codes in self._one_hot.items()
            if self._counts[column][codes].sum() < 0.95 * rows
        ]
        return [*self.repeating, *columns] if repeats else columns

    @cached_property
    def repeating(self) -> list[int]:
        """The numbers with many values, of which most rows hold one that often recurs."""
        columns = []
        for column, levels in enumerate(self._levels.T[: self.ordered]):
            exact = np.bincount(levels[levels == np.rint(levels)].astype(int))
            if self.sizes[column] > 16 and exact[exact >= 8].sum() > len(levels) / 2:
                columns.append(column)
        return columns

    def codes(self, levels: Any, columns: list[int]) -> tuple[Any, int]:
        """Returns these columns' rows in one embedding table, and the table's size."""
        sizes = self.sizes[columns]
        chosen = Ramps.join([(np.array(columns), 1, ROUNDING, 0, 1)]).apply(levels, name="codes")
        starts = (np.cumsum(sizes) - sizes).astype(np.int32)
        return ops.cast(chosen, "int32") + starts, int(sizes.sum())

    @cached_property
    def _one_hot(self) -> dict[int, np.ndarray]:
        """For each category column, its codes that are among the table's most frequent."""
        columns = range(self.ordered, len(self.sizes))
        counts = np.concatenate([[0], *(self._counts[column] for column in columns)])
        rarest = np.sort(counts)[::-1][: _MOST_ONE_HOT + 1][-1]
        return {column: np.flatnonzero(self._counts[column] > rarest) for column in columns}

    def _bins(self, total: int, most: int = _MOST_BINS) -> dict[int, int]:
        """Shares bins out equally, except that a number with few values needs few."""
        gaps = {c: int(size) - 2 for c, size in enumerate(self.sizes[: self.ordered]) if size > 3}
        needed = np.array(list(gaps.values()))
        for each in range(int(np.clip(most, _FEWEST_BINS, _MOST_BINS)), _FEWEST_BINS - 1, -1):
            if np.minimum(needed, each).sum() <= total:
                return {column: min(count, each) for column, count in gaps.items()}
        return {}


_COUNTED: WeakKeyDictionary[Sample, Expansions] = WeakKeyDictionary()
