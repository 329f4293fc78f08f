"""One raw column, whichever source it came from.

Work on text is done once per distinct value and spread to the rows by an index, and plain
numbers never pass through Python.
"""

import contextlib
import re
import sys
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adanet_keras.cores import usable_cores
from adanet_keras.data.coded import Values, count_codes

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
HEAD = 200
_SHORT_CELL = 40
_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_, type(None))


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
        return max(self.text_bytes, 8 * len(self)) if self.is_text else array_size(self.values)

    @property
    def text_bytes(self) -> int:
        return self.values.nbytes

    def content(self) -> bytes:
        """The values, for a checksum."""
        if self.is_text:
            return b"".join(text_pieces(self.values))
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
            return dictionary(self.values)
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

    def spread(self, by_word: np.ndarray) -> np.ndarray:
        """Each row's number, given one for each of `words`. The result may be read-only."""
        if len(self) <= MANY_ROWS:
            return by_word.take(self.codes)
        # NumPy would first widen the codes, and Arrow's pool has the memory of a file just read.
        return pc.take(by_word, self.codes, boundscheck=False).to_numpy(zero_copy_only=False)

    def head(self, count: int) -> list[str]:
        """The first of `words`, without the cost of all of them."""
        return [spell(word) for word in self.strings[:count].to_pylist()]

    def last(self) -> str:
        """The last row's value."""
        return spell(self.values[-1])

    def matches(self, pattern: str) -> bool:
        """Whether any cell's text matches an expression that Python and RE2 read alike."""
        # Arrow compiles it at every call. Python does so once, but may backtrack in a long cell.
        first = (cell.as_py() or "" for cell in (self.values[:HEAD] if self.is_text else ()))
        if any(re.search(pattern, cell, re.ASCII) for cell in first if len(cell) < _SHORT_CELL):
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
    def plain_numbers(self) -> Values | None:
        """The column as float64, if it is text and every cell is a number such as -1.5e3."""
        return self.cast(pa.float64())

    def parse(self) -> Self:
        """Does ahead the long work on text, which Arrow does outside Python's lock."""
        # Reading the cached properties would wait for one lock that Python 3.11 has for all.
        if self.is_text and "plain_numbers" not in vars(self):
            self.plain_numbers = self.cast(pa.float64())
            if "_encoded" in vars(self):
                return self
            if self.plain_numbers is None:
                self._encoded = dictionary(self.values)
            else:
                self.unmarked = _are_unmarked(self.values)
        return self

    def cast(self, arrow_type: pa.DataType) -> Values | None:
        """A long text column as Arrow parses it, or None unless every cell is in plain form."""
        return _cast(self.values, arrow_type) if self.is_text else None


def threads_for(rows: int) -> int:
    """Threads cost more than they save on short columns."""
    return usable_cores() if rows > MANY_ROWS else 1


def array_size(values: np.ndarray) -> int:
    """About how many bytes an array takes, with its objects, or once its numbers are float64."""
    if values.dtype != object:
        return values.nbytes if values.dtype == np.uint8 and values.ndim > 2 else 8 * values.size
    some = values.flat[:: 1 + values.size // 8]
    each = sum(getattr(value, "nbytes", 0) or sys.getsizeof(value) for value in some)
    return values.size * each // max(1, len(some))


def _cast(strings: Any, arrow_type: pa.DataType) -> np.ndarray | None:
    try:
        strings[:FEW_ROWS].cast(arrow_type)  # Each cell that fails is slow.
        return strings.cast(arrow_type).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def chained(parts: Iterable[Any]) -> pa.ChunkedArray:
    """Arrow strings end to end."""
    chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
    if len({chunk.type.id for chunk in chunks}) > 1:
        chunks = [chunk.cast(pa.large_string()) for chunk in chunks]
    return pa.chunked_array(chunks)


def dictionary(strings: Any) -> tuple[pa.Array, np.ndarray]:
    """Returns the distinct strings, in the order that they first come, and each row's code."""
    encoded = pc.dictionary_encode(strings, null_encoding="encode")
    chunks = getattr(encoded, "chunks", [encoded]) or [encoded.combine_chunks()]
    distinct, codes = chunks[-1].dictionary, [chunk.indices.to_numpy() for chunk in chunks]
    narrow = np.min_scalar_type(len(distinct))
    return distinct, np.concatenate(codes, dtype=narrow, casting="unsafe")


def _are_unmarked(numbers: Any) -> bool:
    if any(b"." in text.tobytes() for text in text_pieces(numbers)):
        return False
    zeros = numbers.filter(pc.starts_with(numbers, "0"))
    return bool(pc.all(pc.equal(zeros, "0"), min_count=0).as_py())


def text_pieces(strings: Any) -> list[memoryview]:
    """Each chunk's cells, end to end. A slice also shows the cells around it."""
    chunks = getattr(strings, "chunks", [strings])
    return [memoryview(chunk.buffers()[2] or b"") for chunk in chunks]
