"""Numbers, dates and categories as two matrices that every table member shares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from keras import ops

from adanet_keras.cores import on_all_cores, on_threads
from adanet_keras.data.cells import threads_for
from adanet_keras.data.coded import Coded, Values, count_codes, possible
from adanet_keras.data.schema import Column
from adanet_keras.encoding import bulk
from adanet_keras.encoding.base import Encoding
from adanet_keras.encoding.calendar import PARTS, calendar_parts

MOST_KNOTS, MOST_KNOTS_IN_ALL = 255, 50_000
MOST_CATEGORIES = 10_000
# A level is rounded a little off the midpoint, where tidy values such as 0.3 between 0.2 and 0.4
# would land on either side by rounding error.
ROUNDING = 0.4871
_SOFT_LIMIT = 3.0
_HARD_LIMIT = 1e3
_ROWS_TO_FIT = 100_000
_ROWS_PER_BLOCK, _VALUES_PER_BLOCK = 65_000, 2**23
_UNKNOWN = "\ufffe"  # A Unicode noncharacter, so no category is spelled like it.


@dataclass(frozen=True)
class Scale:
    """How one number is encoded.

    Attributes:
        source: Its position among the number columns followed by the dates' calendar parts.
        knots: Values seen in training, squashed, in rising order. Their levels are 1, 2, ...
        gaps: Whether it was ever missing in training.
    """

    source: int
    center: float
    spread: float
    knots: Sequence[float]
    gaps: bool

    @classmethod
    def fit(cls, source: int, column: Values, most: int) -> Self:
        known = column[~np.isnan(column)] if np.isnan(possible(column)).any() else column
        gaps = len(known) < len(column)
        known = np.sort(known[:: 1 + len(known) // _ROWS_TO_FIT]) if len(known) else np.zeros(1)
        quartiles = np.linspace(0, len(known) - 1, 5)
        bottom, low, center, high, top = np.interp(quartiles, np.arange(len(known)), known)
        spread = (high - low) or (top / 2 - bottom / 2) or 1.0
        values, counts = np.unique(known, return_counts=True)
        if len(values) > most:
            # Capped counts stop a spike from using up the knots, and leave it one of its own.
            shares = np.minimum(counts, len(known) / most)
            ranks = np.cumsum(np.minimum(shares, shares.sum() / most))
            values = values[np.searchsorted(ranks, np.linspace(0, ranks[-1], most))]
        knots = _squash(np.clip((values - center) / spread, -_HARD_LIMIT, _HARD_LIMIT), np)
        knots = knots[np.diff(knots, prepend=-np.inf) > 1e-10]
        return cls(source, float(center), float(spread), knots.tolist(), gaps)

    def applier(self, most: int) -> Callable[[Values], tuple[np.ndarray, np.ndarray]]:
        """Returns a function to the squashed values and their levels, as the graph has them."""
        interpolate = bulk.Levels(self.knots, _SOFT_LIMIT)

        def apply(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            missing = np.flatnonzero(~np.isfinite(column))
            with np.errstate(over="ignore"):
                scaled = (column - self.center) / self.spread
            scaled[missing] = 0
            squashed = _squash(scaled.clip(-_HARD_LIMIT, _HARD_LIMIT, scaled), np)
            levels = interpolate(squashed)
            levels[missing] *= not self.gaps
            return squashed, levels

        def apply_once_a_value(column: Values) -> tuple[np.ndarray, np.ndarray]:
            is_coded = isinstance(column, Coded) and len(column.words) < len(column)
            if not is_coded and len(self.knots) >= most // 2:
                return apply(np.asarray(column))
            coded = column if is_coded else bulk.distinct(np.asarray(column))
            squashed, levels = (each.astype(np.float32) for each in apply(coded.words))
            codes = coded.codes.astype(np.intp, copy=False)
            return squashed.take(codes), levels.take(codes)

        return apply_once_a_value


@dataclass(frozen=True)
class TableEncoding(Encoding):
    """Gives two float32 features.

    `numbers` has each number, centred on its median, divided by its interquartile range and
    squashed into (−3, 3), then a 0/1 flag for each number that had gaps.

    `levels` has each number's position among its knots, interpolated, then each category's place
    in its vocabulary, most frequent first. Level 0 is a gap, or a rare or unseen category.
    Rounded, a level is a code below that column's entry in `sizes`.
    """

    name = "table"
    kinds = ("number", "date", "category")

    numbers: Sequence[str]
    dates: Sequence[str]
    scales: Sequence[Scale]
    vocabularies: Mapping[str, Sequence[str]]

    @classmethod
    def fit(cls, columns: Sequence[Column], values: Mapping[str, Values], seconds: float) -> Self:
        numbers, dates, categories = ([c.name for c in columns if c.kind == k] for k in cls.kinds)
        most = _most_knots(len(numbers))
        threads = threads_for(len(values[columns[0].name]))
        scales = on_threads(
            lambda i: Scale.fit(i, values[numbers[i]], most), range(len(numbers)), threads
        )
        for index, name in enumerate(dates):
            parts, first = _parts(values[name]), len(numbers) + index * len(PARTS)
            # A day may mean something of its own, such as a holiday, so the moment is finer.
            days = Scale.fit(first, parts[0], 4 * most)
            others = (Scale.fit(first + i, parts[i], most) for i in range(1, len(PARTS)))
            scales += [days, *(scale for scale in others if len(scale.knots) > 1)]
        vocabularies = on_threads(_vocabulary, [values[name] for name in categories], threads)
        return cls(numbers, dates, scales, dict(zip(categories, vocabularies, strict=True)))

    @property
    def sizes(self) -> np.ndarray:
        """The number of codes in each column of `levels`."""
        levels = [*(scale.knots for scale in self.scales), *self.vocabularies.values()]
        return np.array([1 + len(each) for each in levels])

    def features(self, inputs: Mapping[str, keras.KerasTensor]) -> dict[str, keras.KerasTensor]:
        features, levels = {}, []
        if self.scales:
            features["numbers"], positions = self._encode_numbers(inputs)
            levels.append(positions)
        if self.vocabularies:
            levels.append(self._encode_categories(inputs))
        return features | {"levels": joined(levels)}

    def shortcut(self, values: Mapping[str, Values]) -> dict[str, np.ndarray]:
        raw = [values[name] for name in self.numbers]
        raw += [part for name in self.dates for part in _parts(values[name])]
        most = _most_knots(len(self.numbers))
        scaled = [(scale.applier(most), raw[scale.source]) for scale in self.scales]
        flagged = [raw[scale.source] for scale in self.scales if scale.gaps]
        looked_up = [_look_up(values[name], known) for name, known in self.vocabularies.items()]
        rows = len(next(iter(values.values())))
        numbers = np.empty((rows, len(scaled) + len(flagged)), np.float32)
        levels = np.empty((rows, len(scaled) + len(looked_up)), np.float32)
        step = min(_ROWS_PER_BLOCK, 1 + _VALUES_PER_BLOCK // levels.shape[1])

        def fill(start: int) -> None:
            part = slice(start, start + step)
            # Each column is written in one piece, and the block is turned once.
            own_numbers, own_levels = (np.empty_like(m[part], order="F") for m in (numbers, levels))
            for index, (apply, column) in enumerate(scaled):
                own_numbers[:, index], own_levels[:, index] = apply(column[part])
            for index, column in enumerate(flagged, len(scaled)):
                own_numbers[:, index] = ~np.isfinite(column[part])
            for index, (table, codes) in enumerate(looked_up, len(scaled)):
                table.take(codes[part], out=own_levels[:, index], mode="clip")
            numbers[part], levels[part] = own_numbers, own_levels

        on_all_cores(fill, range(0, rows, step))
        return ({"numbers": numbers} if self.scales else {}) | {"levels": levels}

    def _encode_numbers(self, inputs: Mapping[str, keras.KerasTensor]) -> tuple[Any, Any]:
        blocks = [_stacked(inputs, self.numbers)] if self.numbers else []
        raw = joined(blocks + [calendar_parts(inputs[name]) for name in self.dates])
        if len(self.scales) < raw.shape[1]:
            raw = ops.take(raw, np.array([scale.source for scale in self.scales]), axis=1)
        center, spread, gaps = np.array([(s.center, s.spread, s.gaps) for s in self.scales]).T
        known = ops.isfinite(raw)
        scaled = (ops.where(known, raw, center) - center) / spread
        squashed = _squash(ops.clip(scaled, -_HARD_LIMIT, _HARD_LIMIT), ops)
        numbers, positions = ops.cast(squashed, "float32"), self._interpolate(squashed)
        if gaps.any():
            missing = ops.cast(ops.logical_not(known), "float32")
            numbers = joined([numbers, ops.take(missing, np.flatnonzero(gaps), axis=1)])
            positions = positions * (1 - missing * gaps.astype("float32"))
        return numbers, positions

    def _interpolate(self, squashed: Any) -> Any:
        """Does `numpy.interp` for all columns in one search, each on its own stretch of a line."""
        edge = _SOFT_LIMIT + 1
        shifts = 3 * edge * np.arange(len(self.scales))
        pairs = zip(self.scales, shifts, strict=True)
        knots = np.concatenate([np.r_[-edge, s.knots, edge] + shift for s, shift in pairs])
        counts = [len(scale.knots) for scale in self.scales]
        levels = np.concatenate([np.arange(n + 2.0).clip(1, n) for n in counts])
        slopes = np.diff(levels) / np.diff(knots)
        points = ops.transpose(squashed + shifts)  # A column's searches in a row take one path.
        left = ops.searchsorted(knots[1:], points, side="right")
        rise = (points - ops.take(knots, left)) * ops.take(slopes, left)
        return ops.transpose(ops.cast(ops.take(levels, left) + rise, "float32"))

    def _encode_categories(self, inputs: Mapping[str, keras.KerasTensor]) -> Any:
        """Uses two look-ups however many columns there are: string to word, word to level."""
        words = sorted({word for each in self.vocabularies.values() for word in each}) or [""]
        number = {word: index for index, word in enumerate(words, 1)}
        shifts = (len(words) + 1) * np.arange(len(self.vocabularies))
        keys, levels = [-2], [0, 0]  # A look-up needs at least one key.
        for vocabulary, shift in zip(self.vocabularies.values(), shifts, strict=True):
            keys += [int(shift) + number[word] for word in vocabulary]
            levels += range(1, len(vocabulary) + 1)
        strings = _stacked(inputs, self.vocabularies)
        found = keras.layers.StringLookup(vocabulary=words, oov_token=_UNKNOWN)(strings)
        places = keras.layers.IntegerLookup(vocabulary=keys)(found + shifts)
        return ops.take(np.array(levels, "float32"), places)

    def to_json(self) -> dict[str, Any]:
        """Does without `asdict`, which copies every knot and word."""
        return vars(self) | {"scales": [dict(vars(scale)) for scale in self.scales]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        scales = [Scale(**scale) for scale in stored["scales"]]
        return cls(stored["numbers"], stored["dates"], scales, stored["vocabularies"])


def joined(blocks: Sequence[Any]) -> Any:
    """Concatenates matrices side by side."""
    return ops.concatenate(list(blocks), axis=1) if len(blocks) > 1 else blocks[0]


def _stacked(inputs: Mapping[Any, keras.KerasTensor], names: Iterable[str]) -> keras.KerasTensor:
    """These columns side by side. `Encoder.stacked_inputs` has them so already."""
    key = tuple(names)
    return inputs[key] if key in inputs else ops.stack([inputs[name] for name in key], axis=1)


def _most_knots(numbers: int) -> int:
    return int(np.clip(MOST_KNOTS_IN_ALL // (1 + numbers), 16, MOST_KNOTS))


def _squash(scaled: Any, library: Any) -> Any:
    """A smooth clip. It keeps the order of outliers but bounds their pull."""
    return scaled / library.sqrt(1 + library.square(scaled / _SOFT_LIMIT))


def unsquash(squashed: Any, library: Any) -> Any:
    """Undoes the smooth clip of `numbers`."""
    return squashed / library.sqrt(1 - library.square(squashed / _SOFT_LIMIT))


def _parts(dates: np.ndarray) -> np.ndarray:
    """Returns [len(PARTS), rows]."""
    codes, moments = pd.factorize(dates)
    return ops.convert_to_numpy(calendar_parts(ops.convert_to_tensor(moments))).T.take(codes, 1)


def _vocabulary(column: Values) -> list[str]:
    """Leaves out categories seen once: they teach the model what an unseen one means."""
    coded = Coded.of(column)
    merged, words = pd.factorize(coded.words, sort=True)
    counts = np.bincount(merged, count_codes(coded.codes, len(merged)))
    order = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    return [words[i] for i in order if counts[i] > 1 and words[i] != _UNKNOWN]


def _look_up(column: Values, vocabulary: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the levels of a column's words, and each row's index among them."""
    coded, known = Coded.of(column), {word: level for level, word in enumerate(vocabulary, 1)}
    return np.array([known.get(word, 0) for word in coded.words], np.float32), coded.codes
