"""Rows of data, read and checked, as NumPy arrays."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adanet_keras.data.coded import Coded, Values, possible
from adanet_keras.data.schema import Schema

MISSING_DATE = np.iinfo(np.int64).min
NO_GROUP = -1
_PER_ROW = ("labels", "weights", "groups", "times", "names")


@dataclass(frozen=True, eq=False)
class Examples:
    """Arrays with one entry per row.

    Attributes:
        features: by raw column name. A number is float64 with NaN for missing; a category or
            text is a str object with "" for missing; a date is int64 epoch seconds with
            `MISSING_DATE`; an image is uint8 [height, width, channels]; a tensor is float32.
            Numbers and categories may be `Coded`.
        labels: float32 [rows, targets], a class index or a standardised value.
        weights: float32 sample weights.
        groups: equal integers mark rows that validation keeps together, except `NO_GROUP`.
        times: numbers that order the rows in time.
        names: the file that each image came from.
        notes: what the user should know about how these rows were read.
    """

    features: dict[str, Values]
    labels: np.ndarray | None = None
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    names: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(next(iter(self.features.values())))

    def take(self, rows: np.ndarray | slice) -> "Examples":
        """The rows that an index array, a mask or a slice selects."""
        return Examples(
            {name: values[rows] for name, values in self.features.items()},
            **{name: values[rows] for name, values in self._per_row().items()},
        )

    def fingerprint(self) -> str:
        """A hash of the content, whatever the file's format, spelling or column order."""
        arrays = [(name.casefold(), values) for name, values in self.features.items()]
        arrays += [(f"\0{name}", v) for name, v in self._per_row().items() if name != "names"]
        digest = hashlib.sha256()
        for name, values in sorted(arrays, key=lambda pair: pair[0]):
            digest.update(ascii((name, values.shape)).encode())
            if isinstance(values, Coded) and values.dtype == object:
                digest.update(values.joined("\0"))
            elif values.dtype == object:
                digest.update("\0".join(values.tolist()).encode())
            elif values.dtype == np.float64:
                # The last bit of a parsed number depends on the parser, and NaN has many codes.
                finite = np.isfinite(possible(values)).all()
                known = values if finite else np.nan_to_num(values, nan=np.pi)
                mantissas, exponents = np.frexp(known)
                mantissas *= 2.0**40
                mantissas += 0.0  # −0 becomes 0.
                digest.update(np.rint(mantissas, mantissas).data)
                digest.update(exponents.data)
            else:
                digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    def _per_row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PER_ROW if getattr(self, name) is not None}


@dataclass(frozen=True)
class Remainder:
    """The rows of a streamed source that are not in its sample.

    Attributes:
        read: Yields them in chunks.
        checksum: Of the whole source.
    """

    rows: int
    checksum: int
    read: Callable[[], Iterator[Examples]]


@dataclass(frozen=True)
class TrainingData:
    """Examples with their schema. Given validation examples are the last `validation_rows`."""

    schema: Schema
    examples: Examples
    notes: tuple[str, ...] = ()
    validation_rows: int = 0
    remainder: Remainder | None = None

    @property
    def rows(self) -> int:
        return len(self.examples) + (self.remainder.rows if self.remainder else 0)

    def fingerprint(self) -> str:
        more = f"+{self.remainder.rows}:{self.remainder.checksum}" if self.remainder else ""
        return self.examples.fingerprint() + more


def concatenate(parts: Sequence[Examples]) -> Examples:
    """The features, labels and weights of `parts`, end to end. An absent weight counts as 1."""
    features = {
        name: np.concatenate([part.features[name] for part in parts]) for name in parts[0].features
    }
    labels = [part.labels for part in parts if part.labels is not None]
    weights = [np.ones(len(p), np.float32) if p.weights is None else p.weights for p in parts]
    weighted = any(part.weights is not None for part in parts)
    return Examples(
        features,
        np.concatenate(labels) if labels else None,
        np.concatenate(weights) if weighted else None,
    )
