"""Categories and free text: which is which, and which spellings are one value."""

import re
import unicodedata
from collections.abc import Collection, Mapping

import numpy as np

from adanet_keras.data import limits
from adanet_keras.data.cells import MARKERS, Cells
from adanet_keras.data.coded import Coded
from adanet_keras.errors import InputError

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_DECIMAL = re.compile(r"[-+]?\d{1,100}(\.\d*)?", re.ASCII)
# Chinese, Japanese, Thai, Lao, Burmese and Khmer put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_PLAIN = str.maketrans("‘’–—", "''--")
_SAMPLE = 500


def categories(cells: Cells, aliases: Mapping[str, str]) -> list[str]:
    """The category of each of `cells.words`; "" is missing, and 3.0 is 3."""
    names = []
    for word in cells.words:
        if word[-1:] == "0" and (whole := _WHOLE.fullmatch(word)):
            word = whole[1]
        names.append(aliases.get(word, "" if word in MARKERS else word))
    return names


def read_words(name: str, cells: Cells, aliases: Mapping[str, str]) -> Coded:
    """Each row's category or text."""
    words = categories(cells, aliases)
    if (longest := max(map(len, words))) > limits.MAX_CELL_LENGTH:
        raise InputError(
            f"A cell may hold at most {limits.MAX_CELL_LENGTH:,} characters. "
            f"Received: {longest:,} in column {name!r}"
        )
    return Coded(np.array(words, object), cells.codes)


def kept_markers(cells: Cells) -> dict[str, str]:
    """Among codes of two capitals, NA is Namibia or North America and not a gap."""
    if "NA" not in cells.words:
        return {}
    others = set(cells.words) - MARKERS
    codes = sum(len(word) == 2 and word.isalpha() and word.isupper() for word in others)
    return {"NA": "NA"} if 2 * codes > len(others) else {}


def pandas_aliases(known: Collection[str]) -> dict[str, str]:
    """Undoes `pandas.read_csv`, which makes 7 of 007 and a gap of None, wherever that is certain.

    A model trained from a file then reads a frame of that file alike, and the other way round.
    """
    sources: dict[str, list[str]] = {}
    for word in known:
        if (read := as_pandas_reads(word)) not in known:
            sources.setdefault(read, []).append(word)
    aliases = {read: words[0] for read, words in sorted(sources.items()) if len(words) == 1}
    if "" in known and "None" not in known:
        aliases["None"] = ""
    return aliases


def as_pandas_reads(word: str) -> str:
    if number := _DECIMAL.fullmatch(word):
        return str(float(word)).removesuffix(".0") if number[1] else str(int(word))
    if word in ("None", "NA"):
        return ""
    return word.title() if word in ("true", "TRUE", "false", "FALSE") else word


def is_free_text(distinct: list[str], rows: int) -> bool:
    """Whether the values are phrases that seldom repeat, or many different sentences."""
    sample = [word[:1000] for word in distinct[:: 1 + len(distinct) // _SAMPLE]]
    length = np.mean([len(word.split()) + len(_UNSPACED.findall(word)) / 2 for word in sample])
    return bool(
        (length >= 2 and len(distinct) > max(rows / 2, 5))
        or (length >= 3 and len(distinct) > 500)
        or (length >= 6 and len(distinct) > 20)
    )


def near_duplicates(distinct: Collection[str]) -> list[str]:
    """Two values that differ only in letter case, a closing full stop or the style of a dash."""
    seen: dict[str, str] = {}
    for word in distinct if len(distinct) <= limits.MAX_CLASSES else ():
        plain = word if word.isascii() else unicodedata.normalize("NFKC", word).translate(_PLAIN)
        if len(word) > 1 and (first := seen.setdefault(plain.casefold().rstrip("."), word)) != word:
            return [first, word]
    return []
