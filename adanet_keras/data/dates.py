"""Dates and times in their common spellings, as seconds since 1970. No offset means UTC."""

import re
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from adanet_keras.data.cells import GAPS, Cells
from adanet_keras.data.examples import MISSING_DATE
from adanet_keras.data.numbers import count_strays
from adanet_keras.errors import InputError

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_DATE = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<first>\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?P<separator>[-/.年]|\.?\ )
    (?P<second>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.月]|[.,]?\ )
    (?P<third>\d{4}|\d\d?)日?
    (?:(?:t|,?\ +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,]\d+)?)?
       \ ?(?P<half>[ap]m)?\ ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?""",
    re.VERBOSE | re.ASCII,
)
_YEAR_MONTH = re.compile(r"(19|20)\d\d-\d\d")
_SAMPLE = 200


def could_be_dates(cells: Cells) -> bool:
    """Whether the column is typed as dates, or most of its first values read as dates."""
    if _typed(cells):
        return True
    if cells.typed_numbers is not None or cells.plain_numbers is not None:
        return False
    words = [word for word in cells.head(_SAMPLE) if word.lower() not in GAPS]
    dates = [
        word
        for word in words
        if (_DATE.fullmatch(word.lower()) or _YEAR_MONTH.fullmatch(word))
        and max(_parse(word, "dmy"), _parse(word, "mdy")) > MISSING_DATE
    ]
    return 2 * len(dates) > len(words)


def read_dates(
    name: str, cells: Cells, order: str | None
) -> tuple[np.ndarray, Counter[str], str | None]:
    """Epoch seconds, the rows of each stray word, and the order of day and month if one was needed.

    Without an `order`, the one that reads more of the dates is taken.
    """
    stamps = cells.values if _typed(cells) else cells.cast(pa.timestamp("us"))
    if stamps is not None:
        return np.asarray(stamps).astype("datetime64[s]").view(np.int64), Counter(), None
    words = cells.words
    values = np.array([_parse(word, None) for word in words], np.int64)
    unsettled = [i for i in np.flatnonzero(values == MISSING_DATE) if words[i][:1].isdigit()]
    settled = None
    if unsettled:
        settled, values[unsettled] = _settle(name, [words[i] for i in unsettled], order)
    failed = np.flatnonzero(values == MISSING_DATE)
    return cells.spread(values), count_strays((words[i], cells.counts[i]) for i in failed), settled


def _typed(cells: Cells) -> bool:
    return not cells.is_text and cells.values.dtype.kind == "M"


def _settle(name: str, words: list[str], order: str | None) -> tuple[str | None, np.ndarray]:
    readings = {
        candidate: np.array([_parse(word, candidate) for word in words], np.int64)
        for candidate in dict.fromkeys(("dmy", "mdy", order or "dmy"))
    }
    read = {candidate: values != MISSING_DATE for candidate, values in readings.items()}
    best = order or max(read, key=lambda candidate: read[candidate].sum())
    other = "mdy" if best == "dmy" else "dmy"
    advice = "pass --date_order=dmy or --date_order=mdy to settle it"
    if best != "ymd" and (against := read[other] & ~read[best]).any():
        raise InputError(
            f"The dates of column {name!r} must all be in one order, here {best}; correct the odd "
            f"ones, or {advice}. Received: {words[against.argmax()]!r}"
        )
    differ = readings[best] != readings[other]
    # Nobody writes the month first with dots.
    if not order and differ.any() and (read[best] == read[other]).all() and "." not in words[0][:3]:
        raise InputError(
            f"Column {name!r} must show whether the day or the month comes first; {advice}. "
            f"Received: {words[differ.argmax()]!r}"
        )
    return (best if read[best].any() else None), readings[best]


def _parse(word: str, order: str | None) -> int:
    """Epoch seconds, or `MISSING_DATE`. Without an order, only dates that need none are read."""
    try:
        moment = datetime.fromisoformat(f"{word}-01" if _YEAR_MONTH.fullmatch(word) else word)
        return int(moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0).timestamp())
    except ValueError:
        match = _DATE.fullmatch(word.lower())
    if not match:
        return MISSING_DATE
    parts = match.group("first", "second", "third")
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0] in _MONTHS:
        order = "mdy"
    elif parts[1] in _MONTHS:
        order = "dmy"
    elif not order or match["separator"] == " " or (match["separator"] == "." and len(word) < 8):
        return MISSING_DATE  # The last is a version number, such as 1.2.10.
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    hour, minute, seconds, zone, zone_minutes = (
        int(part or 0) for part in match.group("hour", "minute", "seconds", "zone", "zone_minutes")
    )
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    offset = 3600 * zone + 60 * zone_minutes * (-1 if "-" in (match["zone"] or "") else 1)
    try:
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        date = (century + int(year), _MONTHS.get(month) or int(month), int(day))
        return int(datetime(*date, hour, minute, seconds, tzinfo=UTC).timestamp()) - offset
    except (KeyError, ValueError):
        return MISSING_DATE
