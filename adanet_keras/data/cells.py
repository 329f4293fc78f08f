"""One raw column, whichever source it came from.

Work on text is done once per distinct value and spread to the rows by an index, and plain
numbers never pass through Python.
"""

import contextlib
import sys
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adanet_keras.data.coded import count_codes

# These mean "missing" in any column.
MARKERS = frozenset(
    ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "NaT", "\\N")
)
# These do among numbers and dates, and are ordinary values elsewhere. In lower case.
GAPS = frozenset(
    {marker.lower() for marker in MARKERS} | {"none", "nil", "missing", "n.a.", "-", "--", "—", "."}
)
# Up to this many rows, a Python loop beats a call into pandas or Arrow.
FEW_ROWS = 32
# Past this many, work on columns is worth handing to threads.
MANY_ROWS = 20_000
_HEAD = 200
_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_, type(None))
# Arrow would coerce a mixture, making a date of an integer among dates.
_UNIFORM = ("string", "integer", "floating", "mixed-integer-float", "datetime", "date", "empty")


def spell(value: Any) -> str:
    """A cell as text: trimmed, in composed Unicode, and empty if it holds nothing."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        if not value.isascii():
            value = value.encode(errors="replace").decode().replace("\xa0", " ")
            value = unicodedata.normalize("NFC", value)
        return value.strip().replace("\r\n", "\n")
    return "" if pd.isna(value) is True else str(value)


class Cells:
    """A column's values: Arrow strings, or a NumPy array of any type and rank.

    Attributes:
        declared: "category" or "image" if the source says so itself.
        unmarked: `parse` has found only numbers with no decimal mark and no leading zero.
    """

    unmarked = False

    def __init__(self, values: Any, declared: str | None = None) -> None:
        self.values = values
        self.declared = declared
        self.is_text = not isinstance(values, np.ndarray)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Cells":
        return Cells(self.values.take(rows) if self.is_text else self.values[rows], self.declared)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cells, (self.values, self.declared)

    @property
    def size(self) -> int:
        """About how many bytes it takes, raw or as examples."""
        return max(self.values.nbytes, 8 * len(self)) if self.is_text else array_size(self.values)

    def content(self) -> bytes:
        """The values, for a checksum."""
        if self.is_text:
            return b"".join(_texts(self.values))
        if self.values.dtype != object:
            return self.values.tobytes()
        return b"\0".join(v if isinstance(v, bytes) else repr(v).encode() for v in self.values)

    @property
    def holds_arrays(self) -> bool:
        """Whether a cell is an image or an array rather than a single value."""
        if self.is_text:
            return False
        return (
            self.declared == "image"
            or self.values.ndim > 1
            or (self.values.dtype == object and isinstance(self.values[0], np.ndarray))
        )

    @cached_property
    def _encoded(self) -> tuple[Any, np.ndarray]:
        if self.is_text:
            return _dictionary(self.values)
        if self.values.dtype == object and (len(self) <= FEW_ROWS or self.typed_numbers is None):
            return self.values, np.arange(len(self))
        codes, distinct = pd.factorize(self.values, use_na_sentinel=False)
        return distinct, codes

    @property
    def codes(self) -> np.ndarray:
        """For each row, its index into `originals`, `words` and `strings`."""
        return self._encoded[1]

    @property
    def originals(self) -> list[Any]:
        """The column's values as Python objects. Repeats are mostly, not always, merged."""
        distinct = self._encoded[0]
        if self.is_text:
            return distinct.to_pylist()
        return list(distinct) if distinct.dtype.kind == "M" else distinct.tolist()

    @cached_property
    def words(self) -> list[str]:
        return [spell(value) for value in self.originals]

    @cached_property
    def strings(self) -> pa.Array:
        """`words` for Arrow's kernels, though not necessarily trimmed."""
        return self._encoded[0] if self.is_text else pa.array(self.words, pa.large_string())

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each of `words`."""
        return count_codes(self.codes, len(self._encoded[0]))

    def head(self, count: int) -> list[str]:
        """The first of `words`, without the cost of all of them."""
        return [spell(word) for word in self.strings[:count].to_pylist()]

    def matches(self, pattern: str) -> bool:
        """Whether any cell's text matches a regular expression."""
        if self.is_text and pc.any(pc.match_substring_regex(self.values[:_HEAD], pattern)).as_py():
            return True
        return bool(pc.any(pc.match_substring_regex(self.strings, pattern)).as_py())

    @cached_property
    def typed_numbers(self) -> np.ndarray | None:
        """The column as float64, if it came as numbers rather than as text."""
        if self.is_text:
            return None
        kind = self.values.dtype.kind
        if kind in "biuf" or (
            kind == "O" and all(isinstance(v, _NUMBER_TYPES) for v in self.values)
        ):
            with contextlib.suppress(OverflowError):
                return self.values.astype(np.float64)
        return None

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The column as float64, if it is text and every cell is a number such as -1.5e3."""
        return self.cast(pa.float64())

    def parse(self) -> None:
        """Does ahead the long work on text, which Arrow does outside Python's lock."""
        if not self.is_text or "plain_numbers" in vars(self):
            return
        # Reading the cached properties would wait for one lock that Python 3.11 has for all.
        head = self.values[:_HEAD]
        if 2 * len(pc.unique(head)) < len(head):
            distinct, codes = self._encoded = _dictionary(self.values)
            numbers = _cast(distinct, pa.float64())
            self.plain_numbers = None if numbers is None else pc.take(numbers, codes).to_numpy()
        else:
            self.plain_numbers = _cast(self.values, pa.float64())
            if self.plain_numbers is None:
                self._encoded = _dictionary(self.values)
            else:
                self.unmarked = _are_unmarked(self.values)

    def cast(self, arrow_type: pa.DataType) -> np.ndarray | None:
        """A long text column as Arrow parses it, or None unless every cell is in plain form."""
        return _cast(self.values, arrow_type) if self.is_text else None


def array_size(values: np.ndarray) -> int:
    """About how many bytes an array takes, with its objects, or once its numbers are float64."""
    if values.dtype != object:
        return values.nbytes if values.dtype == np.uint8 and values.ndim > 2 else 8 * values.size
    some = values.flat[:: 1 + values.size // 8]
    each = sum(getattr(value, "nbytes", 0) or sys.getsizeof(value) for value in some)
    return values.size * each // max(1, len(some))


def join_cells(parts: Sequence[Cells]) -> Cells:
    """One column from its parts, whose types may differ."""
    declared = next((part.declared for part in parts if part.declared), None)
    if all(part.is_text for part in parts):
        chunks = [c for part in parts for c in getattr(part.values, "chunks", [part.values])]
        return Cells(pa.chunked_array([c.cast(pa.large_string()) for c in chunks]), declared)
    arrays = [p.values.to_numpy(zero_copy_only=False) if p.is_text else p.values for p in parts]
    kinds = {array.dtype.kind for array in arrays}
    if len({array.shape[1:] for array in arrays}) == 1 and (len(kinds) == 1 or kinds <= set("iuf")):
        return to_cells(np.concatenate(arrays), declared)
    return to_cells([value for array in arrays for value in array], declared)


def to_cells(values: Any, declared: str | None = None) -> Cells:
    """Cells from a Series, an Arrow array, a NumPy array or a list."""
    if isinstance(values, (pa.Array, pa.ChunkedArray)):
        return _from_arrow(values, declared)
    if isinstance(values, (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)):
        if isinstance(values.dtype, pd.CategoricalDtype):
            declared = "category"
        if not isinstance(values.dtype, np.dtype):
            with contextlib.suppress(pa.ArrowException, TypeError, ValueError):
                if not isinstance(values.dtype, (pd.PeriodDtype, pd.IntervalDtype)):
                    return _from_arrow(pa.array(values), declared)
            values = values.astype(object)
    if isinstance(values, (list, tuple)):
        values = np.fromiter(values, object, len(values))
    values = np.asarray(values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype.kind not in "biufM":
        return _from_objects(values.astype(object, copy=False), declared)
    return Cells(values.astype(values.dtype.newbyteorder("="), copy=False), declared)


def _cast(strings: Any, arrow_type: pa.DataType) -> np.ndarray | None:
    try:
        strings[:_HEAD].cast(arrow_type)  # A failing cast is slow on a whole column.
        return strings.cast(arrow_type).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _dictionary(strings: Any) -> tuple[pa.Array, np.ndarray]:
    encoded = pc.dictionary_encode(strings, null_encoding="encode")
    chunks = getattr(encoded, "chunks", [encoded]) or [encoded.combine_chunks()]
    distinct, codes = chunks[-1].dictionary, [chunk.indices.to_numpy() for chunk in chunks]
    narrow = np.min_scalar_type(len(distinct))
    return distinct, np.concatenate(codes, dtype=narrow, casting="unsafe")


def _are_unmarked(numbers: Any) -> bool:
    if any(b"." in text.tobytes() for text in _texts(numbers)):
        return False
    zeros = numbers.filter(pc.starts_with(numbers, "0"))
    return bool(pc.all(pc.equal(zeros, "0"), min_count=0).as_py())


def _texts(strings: Any) -> list[memoryview]:
    """Each chunk's cells, end to end. A slice also shows the cells around it."""
    chunks = getattr(strings, "chunks", [strings])
    return [memoryview(chunk.buffers()[2] or b"") for chunk in chunks]


def _from_objects(values: np.ndarray, declared: str | None) -> Cells:
    if values.ndim > 1 or not len(values) or declared == "image":
        return Cells(values, declared)
    if hasattr(values[0], "getbands"):  # A Pillow image.
        return Cells(values, "image")
    if isinstance(values[0], (list, tuple, np.ndarray)):
        with contextlib.suppress(ValueError):
            arrays = [np.asarray(value) for value in values]
            if all(array.dtype.kind in "biuf" for array in arrays):
                if len({array.shape for array in arrays}) == 1:
                    return to_cells(np.stack(arrays), declared)
                if all(array.ndim in (2, 3) for array in arrays):
                    return Cells(np.fromiter(arrays, object, len(arrays)), "image")
        return to_cells([spell(v.tolist() if hasattr(v, "tolist") else v) for v in values])
    kind = pd.api.types.infer_dtype(values)
    if kind in ("decimal", "timedelta") or (len(values) > FEW_ROWS and kind in _UNIFORM):
        with contextlib.suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            return _from_arrow(pa.array(values, from_pandas=True), declared)
    return Cells(values, declared)


def _from_arrow(values: Any, declared: str | None) -> Cells:
    kind, types = values.type, pa.types
    if types.is_dictionary(kind):
        return _from_arrow(values.cast(kind.value_type), "category")
    if types.is_string(kind) or types.is_large_string(kind):
        return Cells(values, declared)
    if types.is_decimal(kind) or types.is_null(kind):
        values = values.cast(pa.string()).cast(pa.float64())
    if values.null_count and types.is_integer(kind):  # As floats, long codes would be rounded.
        return Cells(np.array(values.to_pylist(), object), declared)
    array = values.to_numpy(zero_copy_only=False)
    is_list = types.is_nested(kind) and not types.is_struct(kind)
    return to_cells(array, declared) if is_list or array.dtype != object else Cells(array, declared)
