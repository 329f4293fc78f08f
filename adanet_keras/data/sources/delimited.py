"""CSV and its relatives. Every cell is read as text; types are settled on whole columns."""

import codecs
import contextlib
import csv
import io
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from adanet_keras.cores import in_order
from adanet_keras.data import limits
from adanet_keras.data.sources.headers import SEARCHED_ROWS, find_header
from adanet_keras.data.sources.lines import NotOneRowALineError, whole_lines
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import column_names
from adanet_keras.errors import InputError

Opener = Callable[[], IO[bytes]]
_DELIMITERS = ",;\t|"
_HEAD_CHARACTERS = 2**20
_BLOCK_BYTES = 2**23
_BLOCK_CELLS = 2**20
_SPLIT_AT_ONCE = 8


@dataclass(frozen=True)
class Layout:
    """Where a file's rows start and how they are split. `padded` files have ", " for ","."""

    delimiter: str
    names: list[str]
    header_lines: int
    padded: bool


def open_text(opener: Opener, encoding: str) -> IO[str]:
    """The file as text, without a byte-order mark."""
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    return io.TextIOWrapper(opener(), "utf-8-sig" if is_utf8 else encoding, newline="")


def find_layout(opener: Opener, request: Request) -> Layout | None:
    """The delimiter that reveals the expected column names, or else splits the rows most evenly."""
    with open_text(opener, request.options.encoding) as file:
        head = file.read(_HEAD_CHARACTERS)
    if not head.strip():
        return None
    lines = list(itertools.islice(io.StringIO(head, newline=""), 10 * SEARCHED_ROWS))
    candidates = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows, ends = [], []
        with contextlib.suppress(csv.Error):  # A cell too long for the csv module ends the sample.
            for row in itertools.islice(reader, SEARCHED_ROWS):
                rows.append(row)
                ends.append(reader.line_num)
        if rows:
            index, found = find_header(rows, request.expected_names)
            header = rows[index]
            even = sum(len(row) == len(header) for row in rows[index:]) * (len(header) > 1)
            padded = any(f'{delimiter} "' in line for line in lines) and (
                f"{delimiter} " in lines[ends[index] - 1]
            )
            candidates.append(((found, even), (delimiter, header, ends[index], padded)))
    if not candidates:
        raise InputError("The file must start with a header row. Received: one unbroken line")
    delimiter, header, header_lines, padded = max(candidates, key=lambda pair: pair[0])[1]
    return Layout(delimiter, column_names(header), header_lines, padded)


def read(opener: Opener, layout: Layout, encoding: str) -> Iterator[pa.Table]:
    """Blocks of rows, in which an empty cell is null."""
    if layout.padded:  # Arrow takes a quote after a space for part of the value.
        rows = _checked_rows(opener, layout, encoding)
        while block := list(itertools.islice(rows, 1 + _BLOCK_CELLS // len(layout.names))):
            columns = [
                pa.array([c or None for c in cells], pa.string())
                for cells in zip(*block, strict=True)
            ]
            yield pa.table(columns, layout.names)
        return
    done = 0
    with opener() as file, contextlib.suppress(NotOneRowALineError, pa.ArrowInvalid):
        for table in _split_by_line(file, layout, encoding):
            done += len(table)
            yield table
        return
    # Arrow does not know line numbers, and takes a stray quote for a cell that swallows rows.
    if _check(opener, layout, encoding):
        with opener() as file:
            yield from _split_in_turn(file, layout, encoding, done)


def _split_by_line(file: IO[bytes], layout: Layout, encoding: str) -> Iterator[pa.Table]:
    """Splits blocks side by side, for as long as every line break ends a row."""

    def split(numbered: tuple[int, pa.Buffer]) -> pa.Table:
        index, block = numbered
        is_ascii = np.frombuffer(block, np.uint8).max() < 128
        options = _options(layout, block.size, "utf8", has_header=not index, is_ascii=is_ascii)
        table = pyarrow.csv.read_csv(block, *options)
        # A block that was cut within quotes shows it too, by a last cell that is still open.
        if any(_has_line_break(chunk) for column in table.columns for chunk in column.chunks):
            raise NotOneRowALineError
        return table

    text = pa.transcoding_input_stream(pa.input_stream(file, None), encoding, "utf8")
    return filter(len, in_order(split, enumerate(whole_lines(text, _BLOCK_BYTES)), _SPLIT_AT_ONCE))


def _split_in_turn(file: IO[bytes], layout: Layout, encoding: str, done: int) -> Iterator[pa.Table]:
    """Splits any well-formed file, and leaves out the rows that are `done`."""
    try:
        for batch in pyarrow.csv.open_csv(file, *_options(layout, _BLOCK_BYTES, encoding)):
            if done < len(batch):
                yield pa.Table.from_batches([batch.slice(done)])
            done = max(0, done - len(batch))
    except pa.ArrowInvalid as error:
        raise InputError(
            f"A row may take at most {_BLOCK_BYTES:,} bytes. Received: a file of which Arrow "
            f"says {str(error)!r:.200}"
        ) from None


def _options(
    layout: Layout, size: int, encoding: str, has_header: bool = True, is_ascii: bool = False
) -> tuple[Any, ...]:
    def skip_if_blank(row: Any) -> str:
        return "error" if row.text.replace(layout.delimiter, "").strip() else "skip"

    return (
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=size,
            skip_rows=layout.header_lines * has_header,
            column_names=layout.names,
            encoding=encoding,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=not is_ascii,
            default_column_type=pa.string(),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _has_line_break(column: pa.Array) -> bool:
    text = np.frombuffer(column.buffers()[2] or b"", np.uint8)
    return bool(text.min(initial=255) <= ord("\r") and np.isin(text, list(b"\r\n")).any())


def _check(opener: Opener, layout: Layout, encoding: str) -> bool:
    """Raises at the first faulty line. Otherwise, says whether there are any rows."""
    return sum(1 for _ in _checked_rows(opener, layout, encoding)) > 0


def _checked_rows(opener: Opener, layout: Layout, encoding: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_LENGTH))
    with open_text(opener, encoding) as file:
        reader = csv.reader(
            itertools.islice(file, layout.header_lines, None),
            delimiter=layout.delimiter,
            skipinitialspace=layout.padded,
            strict=not layout.padded,
        )
        line = layout.header_lines + 1
        try:
            for row in reader:
                if len(row) == len(layout.names):
                    yield row
                elif any(map(str.strip, row)):
                    raise InputError(
                        f"Every row must have the header's {len(layout.names)} fields. Received: "
                        f"{len(row)} on line {line}, {layout.delimiter.join(row)!r:.100}"
                    )
                line = layout.header_lines + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                "A cell that opens with a quote must close with one, and a cell may hold at most "
                f"{limits.MAX_CELL_LENGTH:,} characters. Received: line {line} ({error})"
            ) from None
