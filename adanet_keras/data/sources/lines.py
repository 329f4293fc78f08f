"""Hands UTF-8 text to Arrow in blocks that leave its lines whole."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

_TAIL = 2**16


class NotOneRowALineError(Exception):
    """A cell holds a line break, or a line is too long to find its end."""


class WholeLineBreaks(io.RawIOBase):
    """Arrow drops the LF of a CRLF that two reads divide, even within quotes. This repeats it."""

    def __init__(self, text: Any) -> None:
        self._text = text
        self._last = b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        block = self._text.read(size)
        divided = self._last + block[:1] == b"\r\n"
        self._last = block[-1:]
        return b"\n" + block if divided else block


def whole_lines(file: Any, size: int) -> Iterator[pa.Buffer]:
    """Each block has the lines that end within the next `size` bytes, as in Arrow's own reader."""
    rest = b""
    while True:
        block = pa.allocate_buffer(len(rest) + size)
        text = np.frombuffer(block, np.uint8)
        text[: len(rest)] = np.frombuffer(rest, np.uint8)
        end = len(rest) + file.readinto(text[len(rest) :])
        if end < len(text):
            break
        end = _last_line_end(text)
        rest = text[end:].tobytes()
        yield block[:end]
    if end:
        yield block[:end]


def _last_line_end(text: np.ndarray) -> int:
    for length in (_TAIL, len(text)):
        tail = text[-length:].tobytes()
        if (found := max(tail.rfind(b"\n"), tail.rfind(b"\r"))) >= 0:
            return len(text) - len(tail) + found + 1
    raise NotOneRowALineError
