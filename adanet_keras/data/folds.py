"""Splits rows into those a candidate trains on and those it is judged on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adanet_keras.data.examples import NO_GROUP, Examples, TrainingData
from adanet_keras.errors import InputError


@dataclass(frozen=True, eq=False)
class Fold:
    """Row indices, each in ascending order.

    Attributes:
        streamed: How many more training rows there are on disk.
    """

    train: np.ndarray
    held_out: np.ndarray
    streamed: int = 0

    @property
    def size(self) -> int:
        """The number of training rows."""
        return len(self.train) + self.streamed


def make_folds(
    data: TrainingData, count: int, seed: int, holdout_fraction: float = 0.1
) -> list[Fold]:
    """Up to `count` folds whose held-out rows are disjoint; for 1, a single validation split.

    Given validation rows make the only fold. Groups never straddle a split, and with times no
    training row is later than a held-out one. Otherwise classes are spread evenly, and a class
    with one row is never held out.
    """
    examples = data.examples
    rows = np.arange(len(examples))
    if data.validation_rows:
        return [Fold(rows[: -data.validation_rows], rows[-data.validation_rows :])]
    if examples.times is not None:
        folds = _forward_in_time(examples.times, _units(examples), count, holdout_fraction)
    else:
        parts = _deal(data, count, holdout_fraction, np.random.default_rng(seed))
        folds = [Fold(rows[parts != part], rows[parts == part]) for part in range(count)]
    weights = np.ones(len(rows)) if examples.weights is None else examples.weights
    folds = [fold for fold in folds if weights[fold.train].any() and weights[fold.held_out].any()]
    if not folds:
        raise InputError(
            "Validation needs rows to train on and rows to hold out, from different groups and "
            f"times if --group_by or --time_column is given. Received: {len(rows):,} rows that "
            "cannot be split so"
        )
    return folds


def may_train(examples: Examples, held_out: Examples) -> np.ndarray:
    """Which of these further rows are neither in a held-out group nor as late as a held-out row."""
    allowed = np.ones(len(examples), bool)
    if examples.groups is not None and held_out.groups is not None:
        allowed &= ~pd.Index(examples.groups).isin(held_out.groups) | (examples.groups == NO_GROUP)
    if examples.times is not None and held_out.times is not None:
        allowed &= examples.times < held_out.times.min()
    return allowed


def _units(examples: Examples) -> np.ndarray:
    """Numbers the groups from 0. A row with no group is a group of its own."""
    rows = np.arange(len(examples))
    if examples.groups is None:
        return rows
    return pd.factorize(np.where(examples.groups == NO_GROUP, -1 - rows, examples.groups))[0]


def _deal(data: TrainingData, count: int, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """The fold in which each row is held out, or -1."""
    examples = data.examples
    assert examples.labels is not None
    rows = len(examples)
    units = _units(examples)
    strata, lone = np.zeros(rows, np.int64), np.zeros(rows, bool)
    for target, label in zip(data.schema.targets, examples.labels.T, strict=True):
        if target.task != "regression":
            classes = label.astype(np.int64)
            lone |= np.bincount(classes)[classes] == 1
            strata = pd.factorize(strata * len(target.classes) + classes, sort=True)[0]

    # A group goes with its rarest class, and large groups are dealt first.
    sizes = np.bincount(units)
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))[strata]
    unit_strata = np.full(len(sizes), rows)
    np.minimum.at(unit_strata, units, rarity)
    weighty = np.bincount(units, examples.weights) > 0
    free = np.flatnonzero(weighty & (np.bincount(units, lone) == 0))
    order = rng.permutation(free if len(free) else np.flatnonzero(weighty))
    by_size = (sizes.max() - sizes) * (count > 1)
    # Narrow integers sort in linear time.
    by_size, unit_strata = (x.astype(np.min_scalar_type(x.max())) for x in (by_size, unit_strata))
    order = order[np.lexsort((by_size[order], unit_strata[order]))]

    parts = np.full(len(sizes), -1)
    if count > 1:
        parts[order] = np.arange(len(order)) % count
    elif len(order):
        held = max(1, min(round(fraction * len(order)), len(order) - 1))
        chosen = ((np.arange(held) + 0.5) * len(order) / held).astype(int)
        # A rare class with units to spare is held out at least once, if few are.
        _, first, size = np.unique(unit_strata[order], return_index=True, return_counts=True)
        spare = first[(size > 2) & ~np.isin(unit_strata[order[first]], unit_strata[order[chosen]])]
        parts[order[np.concatenate([chosen, spare[:held]])]] = 0
    return parts[units]


def _forward_in_time(
    times: np.ndarray, groups: np.ndarray, count: int, fraction: float
) -> list[Fold]:
    """Holds out consecutive stretches at the end, each after all of its training rows."""
    ordered = np.sort(times)
    later = ordered[ordered > ordered[0]]
    if not len(later):
        return []
    held = max(fraction, min(0.5, count * fraction))
    starts = ordered[(np.linspace(1 - held, 1, count, endpoint=False) * len(times)).astype(int)]
    starts = np.unique(np.maximum(starts, later[0]))
    folds = []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        train, held_out = times < start, (start <= times) & (times < end)
        # Of the groups on both sides, every other one gives up each side.
        both = np.intersect1d(groups[train], groups[held_out])
        train &= ~np.isin(groups, both[::2])
        held_out &= ~np.isin(groups, both[1::2])
        folds.append(Fold(np.flatnonzero(train), np.flatnonzero(held_out)))
    return folds
