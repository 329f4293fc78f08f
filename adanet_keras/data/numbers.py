"""Numbers as people write them: 1.234,5 and $1,234.50 and (12) and 37 kg."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adanet_keras.data.cells import GAPS, Cells, spell
from adanet_keras.data.coded import Values
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError

_OTHER = {".": ",", ",": "."}
_SPACERS = "'’ \xa0\u202f"
_UNIT = re.compile(r"[-+(]*([$€£¥₹]) ?[-\d.,' ]+\)?|[-+(]*[\d.,' ]*\d ?([%$€£¥₹]|(?<= )[^\d\s]+)")
_LEADING_ZERO = r"^\s*0\d+\s*$"
_SAMPLE = 1000


def _whole_cell(number: str) -> str:
    return rf"^[^A-Za-z\d.,]*(?:{number})(?:\s\D*|[^A-Za-z\d.,]*)$"


def _proof(mark: str) -> str:
    """Matches numbers that make sense only if `mark` is the decimal mark."""
    point, group = re.escape(mark), re.escape(_OTHER[mark])
    return _whole_cell(
        rf"\d*{point}(?:\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)"
        rf"|(?:0?|\d{{4,}}|\d+(?:[{group}{_SPACERS}]\d{{2,3}})+){point}\d+"
        rf"|\d{{1,3}}(?:{group}\d{{3}}){{2,}}"
    )


def _either_way(mark: str) -> str:
    return _whole_cell(rf"[1-9]\d{{0,2}}{re.escape(mark)}\d{{3}}")


class DecimalMarks:
    """Settles the decimal mark of a table's columns.

    A column's own numbers usually show it. For one that holds only the likes of 1,234, the
    user's choice decides, then the other columns, then the training data.
    """

    def __init__(self, table: Table, chosen: str | None) -> None:
        self._table = table
        self._chosen = chosen

    def of(self, name: str, cells: Cells, stored: str | None = None) -> str:
        if cells.typed_numbers is not None or cells.unmarked or not cells.matches("[.,]"):
            return stored or "."
        if not cells.is_text and any(isinstance(v, float) and v == v for v in cells.values):
            return "."  # Real numbers among words, as in a workbook, are spelled by us.
        if own := _shown_mark(cells):
            return own
        if not cells.matches(_either_way(".") + "|" + _either_way(",")):
            return stored or "."
        if settled := self._chosen or self._shown_elsewhere or stored:
            return settled
        # Files with decimal commas do not use the comma as their separator, and a column with
        # three fixed decimals has no bare integers.
        if self._table.delimiter not in (None, ",") and (
            cells.matches(_either_way(",")) or cells.matches(r"^\s*-?[1-9]\d*\s*$")
        ):
            example = next(word for word in cells.words if re.search(r"\d[.,]\d", word))
            raise InputError(
                f"Column {name!r} must show whether its mark sets off decimals or thousands; pass "
                f"--decimal_mark=. or --decimal_mark=, to settle it. Received: {example!r}"
            )
        return "."

    @cached_property
    def _shown_elsewhere(self) -> str | None:
        columns = (*self._table.columns.values(), *self._table.labels.values())
        shown = {_shown_mark(c) for c in columns if c.is_text and could_be_numbers(c)} - {None}
        return shown.pop() if len(shown) == 1 else None


def _shown_mark(cells: Cells) -> str | None:
    if cells.plain_numbers is not None:
        return "." if cells.matches(_proof(".")) else None
    votes = {
        mark: pc.sum(pc.match_substring_regex(cells.strings, _proof(mark))).as_py() or 0
        for mark in _OTHER
    }
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def could_be_numbers(cells: Cells) -> bool:
    """A quick test that spares most category and text columns a full parse."""
    if cells.typed_numbers is not None or cells.plain_numbers is not None:
        return True
    words = [word for word in cells.head(_SAMPLE) if word.lower() not in GAPS]
    numeric = sum(bool(re.match(r"(?i)\W*\d|(true|false)$", word)) for word in words)
    return 2 * numeric >= len(words)


def are_codes(cells: Cells) -> bool:
    """Whether leading zeros show that the digits are names, such as postal codes."""
    return (
        cells.typed_numbers is None
        and not cells.unmarked
        and not cells.matches(r"^\s*-?\d*[.,]\d*[1-9]")
        and cells.matches(_LEADING_ZERO)
    )


def shared_unit(cells: Cells) -> str:
    """The currency or unit that most numbers carry, if they carry only one."""
    if cells.typed_numbers is not None or cells.plain_numbers is not None:
        return ""
    words = cells.head(_SAMPLE)
    units = [match[1] or match[2] for word in words if (match := _UNIT.fullmatch(word))]
    return units[0] if len(set(units)) == 1 and 2 * len(units) >= len(words) else ""


def read_numbers(cells: Cells, mark: str, unit: str = "") -> tuple[Values, Counter[str]]:
    """Float64 values, with NaN where there is no number, and the rows of each stray word."""
    if cells.typed_numbers is not None:
        return cells.typed_numbers, Counter()
    if mark == "." and cells.plain_numbers is not None:
        return cells.plain_numbers, Counter()
    values = _parse(cells.strings, mark, unit)
    failed = np.flatnonzero(np.isnan(values))
    words = [spell(word) for word in cells.strings.take(failed).to_pylist()]
    truths = [{"true": 1.0, "false": 0.0}.get(word.lower(), np.nan) for word in words]
    values[failed] = truths
    strays = zip(words, cells.counts[failed], np.isnan(truths), strict=True)
    return cells.spread(values), count_strays((word, n) for word, n, stray in strays if stray)


def count_strays(unread: Iterable[tuple[str, int]]) -> Counter[str]:
    """The rows of each word that could not be read and is no missing-value marker."""
    strays: Counter[str] = Counter()
    for word, rows in unread:
        if word.lower() not in GAPS:
            strays[word] += int(rows)
    return strays


def _parse(strings: pa.Array, mark: str, unit: str) -> np.ndarray:
    point, group = re.escape(mark), rf"[{_OTHER[mark]}'’ ]"
    if unit:
        strings = pc.replace_substring(strings, unit, "")
    if not pc.all(pc.string_is_ascii(strings)).as_py():
        strings = pc.replace_substring_regex(pc.utf8_normalize(strings, "NFKC"), "[−–]", "-")
    strings = pc.utf8_trim_whitespace(strings)
    strings = pc.replace_substring_regex(strings, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"
    number = rf"(?i)^[-+]?(?:(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|inf|infinity)$"
    strings = pc.if_else(pc.match_substring_regex(strings, number), strings, None)
    strings = pc.replace_substring(pc.replace_substring_regex(strings, group, ""), mark, ".")
    return strings.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
