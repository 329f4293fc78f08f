"""Every column's encoding, as one graph from raw inputs to named features."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import keras
import numpy as np
import tensorflow as tf

from adanet_keras.cores import on_all_cores
from adanet_keras.data.schema import KINDS, Column, Schema
from adanet_keras.encoding.base import Encoding
from adanet_keras.encoding.image import ImageEncoding
from adanet_keras.encoding.table import TableEncoding
from adanet_keras.encoding.tensor import TensorEncoding
from adanet_keras.encoding.text import TextEncoding
from adanet_keras.errors import InputError

ENCODINGS: tuple[type[Encoding], ...] = (TableEncoding, ImageEncoding, TextEncoding, TensorEncoding)

_RAW_DTYPES = {
    "number": "float64",
    "category": "string",
    "date": "int64",
    "text": "string",
    "image": "uint8",
    "tensor": "float32",
}
_STACKED = ("number", "category")
_VALUES_PER_CALL = 2**20

E = TypeVar("E", bound=Encoding)


@dataclass(frozen=True)
class Encoder:
    """A schema and the fitted encodings of its columns."""

    schema: Schema
    encodings: tuple[Encoding, ...]

    @classmethod
    def fit(
        cls, schema: Schema, values: Mapping[str, np.ndarray], time_limit: float | None = None
    ) -> Self:
        encodings = []
        for encoding in ENCODINGS:
            if columns := [column for column in schema.columns if column.kind in encoding.kinds]:
                encodings.append(encoding.fit(columns, values, time_limit or math.inf))
        return cls(schema, tuple(encodings))

    def find(self, kind: type[E]) -> E | None:
        """Returns the encoding of this class, if the schema has columns for it."""
        return next((each for each in self.encodings if isinstance(each, kind)), None)

    def require(self, kind: type[E]) -> E:
        """Returns the encoding of this class, for a search space that cannot do without it."""
        if (encoding := self.find(kind)) is None:
            kinds = sorted({column.kind for column in self.schema.columns})
            raise InputError(
                f"This search space needs a column of kind {' or '.join(kind.kinds)}. "
                f"Received: {kinds}"
            )
        return encoding

    def inputs(self, kinds: Sequence[str] = KINDS) -> dict[str, keras.KerasTensor]:
        """Returns a new Input for each column of these kinds, keyed by the column's own name."""
        names = input_names([column.name for column in self.schema.columns])
        return {
            column.name: keras.Input(_raw_shape(column), dtype=_RAW_DTYPES[column.kind], name=name)
            for column, name in zip(self.schema.columns, names, strict=True)
            if column.kind in kinds
        }

    def stacked_inputs(self) -> dict[Any, keras.KerasTensor]:
        """Like `inputs`, but all numbers are one matrix, under the tuple of their names.

        So are all categories. Keras takes over a millisecond to make each Input.
        """
        inputs: dict[Any, keras.KerasTensor] = {}
        for kind in _STACKED:
            if names := tuple(c.name for c in self.schema.columns if c.kind == kind):
                inputs[names] = keras.Input((len(names),), dtype=_RAW_DTYPES[kind], name=f"_{kind}")
        return inputs | self.inputs([kind for kind in KINDS if kind not in _STACKED])

    def features(self, inputs: Mapping[str, keras.KerasTensor]) -> dict[str, keras.KerasTensor]:
        return {
            name: feature
            for encoding in self.encodings
            for name, feature in encoding.features(inputs).items()
        }

    @cached_property
    def specs(self) -> dict[str, tf.TensorSpec]:
        """The shape and type of one row of each feature."""
        row = {column.name: _blank(column) for column in self.schema.columns}
        return {name: tf.TensorSpec(x.shape[1:], x.dtype) for name, x in self.encode(row).items()}

    def encode(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns the features of these rows."""
        features: dict[str, np.ndarray] = {}
        for encoding in self.encodings:
            features |= encoding.shortcut(values) or self._by_graph(encoding, values)
        return features

    def _by_graph(
        self, encoding: Encoding, values: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        if encoding.name not in self._graphs:
            inputs = self.inputs(encoding.kinds)
            self._graphs[encoding.name] = raw_model(inputs, encoding.features(inputs), "encoder")
        model = self._graphs[encoding.name]
        columns = {name: values[name] for name in model.input}
        rows = len(next(iter(columns.values())))
        shapes = [each.shape[1:] for each in (*columns.values(), *model.outputs)]
        step = max(1, _VALUES_PER_CALL // sum(map(math.prod, shapes)))
        features = {k: np.empty((rows, *t.shape[1:]), t.dtype) for k, t in model.output.items()}

        def fill(start: int) -> None:
            part = slice(start, start + step)
            raw = {name: tf.constant(column[part]) for name, column in columns.items()}
            for name, feature in model(raw).items():
                features[name][part] = feature

        on_all_cores(fill, range(0, rows, step))
        return features

    @cached_property
    def _graphs(self) -> dict[str, keras.Model]:
        return {}

    def to_json(self) -> dict[str, Any]:
        encodings = {encoding.name: encoding.to_json() for encoding in self.encodings}
        return {"schema": self.schema.to_json(), "encodings": encodings}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        known = {encoding.name: encoding for encoding in ENCODINGS}
        encodings = [known[name].from_json(each) for name, each in stored["encodings"].items()]
        return cls(Schema.from_json(stored["schema"]), tuple(encodings))


def _blank(column: Column) -> np.ndarray:
    dtype = _RAW_DTYPES[column.kind]
    return np.array([""], object) if dtype == "string" else np.zeros((1, *column.shape), dtype)


def _raw_shape(column: Column) -> tuple[int | None, ...]:
    """An image may have any height and width, because its encoding resizes it."""
    return (None, None, column.shape[2]) if column.kind == "image" else column.shape


def input_names(columns: list[str]) -> list[str]:
    """Returns a name for each column that every export format takes as it is."""
    taken = {name for name in columns if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)}
    names = []
    for column in columns:
        name = column
        if column not in taken or column in names:
            name = re.sub(r"[^A-Za-z0-9_]", "_", column)
            name = name if name[:1].isalpha() else f"column_{name}"
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    return names


def raw_model(inputs: dict[str, keras.KerasTensor], outputs: Any, name: str) -> keras.Model:
    """Builds a model that is called with raw column names, whatever its Inputs are named."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "When providing `inputs` as a dict")
        return keras.Model(inputs, outputs, name=name)
