"""Writes predictions as a CSV file that is safe to open in a spreadsheet."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from adanet_keras.errors import InputError

# A formula starts with one of these, or with its full-width form. A sign that stands alone or
# before a plain number computes nothing.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")
_HARMLESS = re.compile(r"[-+]+|[=@]|[-+](\d[\d.,]*|\.\d+)([eE][-+]?\d+)?%?")
# Spreadsheets in many countries split fields at these.
_INNER_FORMULA = re.compile(r"([;\t])(?=[\s\"]*[-=+@－＝＋＠][^;\t]*[(|!])")


def write_predictions(chunks: Iterable[pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """Writes the chunks under one header. The file appears complete or not at all."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # A pipe or a device cannot be replaced.
            with target.open("w", encoding="utf-8", newline="") as file:
                return _write(chunks, file)
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            with partial.open("w", encoding="utf-8", newline="") as file:
                _write(chunks, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"The output must be a file that can be written. Received: {str(path)!r} "
            f"({error.strerror})"
        ) from error


def _write(chunks: Iterable[pd.DataFrame], file: TextIO) -> None:
    for index, chunk in enumerate(chunks):
        safe = chunk.set_axis(range(chunk.shape[1]), axis=1)
        for position, values in safe.select_dtypes(exclude=["number", "bool"]).items():
            safe[position] = values.map({value: _as_text(value) for value in values.unique()})
        header = [_as_text(str(name)) for name in chunk.columns] if index == 0 else False
        safe.to_csv(file, header=header, index=False, lineterminator="\n")


def _as_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # The csv module leaves a lone carriage return unquoted, where it would start a new row.
    value = _INNER_FORMULA.sub(r"\1'", value.replace("\r", "\n"))
    return f"'{value}" if _FORMULA.match(value) and not _HARMLESS.fullmatch(value) else value
