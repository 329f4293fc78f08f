"""A column of text that repeats, held in a byte or two a row."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adanet_keras.data.cells import HEAD, Cells, chained, dictionary, spell
from adanet_keras.data.coded import Coded


class Repeats(Cells):
    """Keeps only the distinct values and the rows' codes, and answers as the full text would."""

    is_text = True

    def __init__(
        self, distinct: pa.Array, codes: np.ndarray, text_bytes: int, declared: str | None
    ) -> None:
        self._encoded = distinct, codes
        self.strings = distinct
        self._text_bytes = text_bytes
        self.declared = declared

    @classmethod
    def of(cls, column: pa.DictionaryArray) -> Self:
        distinct, codes = column.dictionary, column.indices
        # As Arrow strings, each row would take an offset and, if any is null, a bit.
        lengths = pc.take(pc.binary_length(distinct), codes, boundscheck=False)
        size = 4 * len(codes) + pc.sum(lengths, min_count=0).as_py()
        if codes.null_count:
            size += -(-len(codes) // 8)
            codes = codes.fill_null(len(distinct))
            distinct = pa.concat_arrays([distinct, pa.nulls(1, distinct.type)])
        return cls(distinct, codes.to_numpy().astype(np.min_scalar_type(len(distinct))), size, None)

    @classmethod
    def joined(cls, parts: Sequence[Cells], declared: str | None) -> Self:
        """Any columns of text, end to end."""
        distinct, merged = dictionary(chained(part.strings for part in parts))
        renumbered = np.split(merged, np.cumsum([len(part.strings) for part in parts[:-1]]))
        codes = [part.spread(new) for new, part in zip(renumbered, parts, strict=True)]
        return cls(distinct, np.concatenate(codes), sum(p.text_bytes for p in parts), declared)

    def __len__(self) -> int:
        return len(self.codes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Repeats, (*self._encoded, self._text_bytes, self.declared)

    @property
    def values(self) -> pa.Array:
        return self.strings.take(self.codes)

    @property
    def text_bytes(self) -> int:
        return self._text_bytes

    def take(self, rows: np.ndarray) -> Cells:
        return Cells(self.strings.take(self.codes[rows]), self.declared)

    def last(self) -> str:
        return spell(self.strings[self.codes[-1]])

    def matches(self, pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(self.strings, pattern)).as_py())

    def cast(self, arrow_type: pa.DataType) -> Coded | None:
        found = Cells(self.strings).cast(arrow_type)
        return None if found is None else Coded(found, self.codes)


def do_repeat(first_rows: Sequence[str]) -> bool:
    return 2 * len(set(first_rows)) < len(first_rows)


def pack(cells: Cells) -> Cells:
    """The column as `Repeats`, if it is text whose first rows repeat."""
    if not cells.is_text or isinstance(cells, Repeats):
        return cells
    if not do_repeat(cells.values[:HEAD].to_pylist()):
        return cells
    return Repeats(*dictionary(cells.values), cells.text_bytes, cells.declared)
