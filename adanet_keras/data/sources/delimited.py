"""CSV and its relatives. Every cell is read as text; types are settled on whole columns."""

import codecs
import contextlib
import csv
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from adanet_keras.cores import in_order
from adanet_keras.data import limits
from adanet_keras.data.cells import HEAD, Cells, text_pieces
from adanet_keras.data.repeats import Repeats, do_repeat
from adanet_keras.data.sources.blocks import Block
from adanet_keras.data.sources.headers import SEARCHED_ROWS, find_header
from adanet_keras.data.sources.lines import NotOneRowALineError, WholeLineBreaks, whole_lines
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table, column_names
from adanet_keras.errors import InputError

Opener = Callable[[], IO[bytes]]
_CODED = pa.dictionary(pa.int32(), pa.string())
_DELIMITERS = ",;\t|"
_HEAD_CHARACTERS = 2**20
_BLOCK_BYTES = 2**23
# Arrow splits a block in pieces, and reserves the bytes of a whole piece for each column.
_PIECE_BYTES = 2**21
_BLOCK_CELLS = 2**20
_SPLIT_AT_ONCE = 8
# With more columns than this, a block has too few rows to pay for a dictionary of each.
_MOST_REPEATING = 200


@dataclass(frozen=True)
class Layout:
    """Where a file's rows start and how they are split.

    Attributes:
        padded: The file has ", " for ",".
        repeating: The columns whose first rows repeat, and which are therefore read as `Repeats`.
    """

    delimiter: str
    names: list[str]
    header_lines: int
    padded: bool
    repeating: Sequence[str] = ()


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
    names = column_names(header)
    repeating = _repeating(names, csv.reader(lines[header_lines:], delimiter=delimiter))
    return Layout(delimiter, names, header_lines, padded, repeating)


def _repeating(names: list[str], reader: Iterator[list[str]]) -> list[str]:
    if len(names) > _MOST_REPEATING:
        return []
    with contextlib.suppress(csv.Error):
        rows = (row for row in itertools.islice(reader, HEAD) if len(row) == len(names))
        columns = zip(names, zip(*rows, strict=True), strict=False)
        return [name for name, cells in columns if do_repeat(cells)]
    return []


def read(opener: Opener, layout: Layout, encoding: str) -> Iterator[Block[Table]]:
    """Blocks of rows, in which an empty cell is null."""
    if layout.padded:  # Arrow takes a quote after a space for part of the value.
        rows = _checked_rows(opener, layout, encoding)
        while block := list(itertools.islice(rows, 1 + _BLOCK_CELLS // len(layout.names))):
            columns = [
                pa.array([c or None for c in cells], pa.string())
                for cells in zip(*block, strict=True)
            ]
            yield _block(pa.table(columns, layout.names), layout)
        return
    done = 0
    with opener() as file, contextlib.suppress(NotOneRowALineError, pa.ArrowInvalid):
        for split in _split_by_line(_utf8(file, encoding), layout):
            done += split.height
            yield split
        return
    # Arrow does not know line numbers, and takes a stray quote for a cell that swallows rows.
    if _check(opener, layout, encoding):
        with opener() as file:
            for table in _split_in_turn(_utf8(file, encoding), layout, done):
                yield _block(table, layout)


def _utf8(file: IO[bytes], encoding: str) -> pa.NativeFile:
    return pa.transcoding_input_stream(pa.input_stream(file, None), encoding, "utf8")


def _block(table: pa.Table, layout: Layout) -> Block[Table]:
    cells = list(map(_cells, table.columns))
    rows = Table(dict(zip(layout.names, cells, strict=True)), delimiter=layout.delimiter)
    # Arrow's strings have one more offset than rows.
    return Block(rows, len(table), len(cells), sum(each.text_bytes + 4 for each in cells))


def _cells(column: pa.ChunkedArray) -> Cells:
    if column.num_chunks == 1:
        column = column.chunk(0)
    elif column.type == _CODED or column.null_count:
        # Others are spared this copy. Pieces would count the bits that mark nulls differently.
        column = column.combine_chunks()
    return Repeats.of(column) if column.type == _CODED else Cells(column)


def _split_by_line(text: pa.NativeFile, layout: Layout) -> Iterator[Block[Table]]:
    """Splits blocks side by side, for as long as every line break ends a row."""

    def split(numbered: tuple[int, pa.Buffer]) -> Block[Table]:
        index, block = numbered
        reading, parsing, converting = _options(layout)
        reading.skip_rows *= not index
        reading.block_size = _PIECE_BYTES * (1 + len(layout.names) // 64)
        parsing.newlines_in_values = False
        converting.check_utf8 = np.frombuffer(block, np.uint8).max() >= 128
        split = _block(pyarrow.csv.read_csv(block, reading, parsing, converting), layout)
        # A block that was cut within quotes shows it too, by a last cell that is still open.
        if any(map(_has_line_break, split.rows.every_column)):
            raise NotOneRowALineError
        return split

    blocks = in_order(split, enumerate(whole_lines(text, _BLOCK_BYTES)), _SPLIT_AT_ONCE)
    return (block for block in blocks if block.height)


def _split_in_turn(text: pa.NativeFile, layout: Layout, done: int) -> Iterator[pa.Table]:
    """Splits any well-formed file, and leaves out the rows that are `done`."""
    try:
        for batch in pyarrow.csv.open_csv(WholeLineBreaks(text), *_options(layout)):
            if done < len(batch):
                yield pa.Table.from_batches([batch.slice(done)])
            done = max(0, done - len(batch))
    except pa.ArrowInvalid as error:
        raise InputError(
            f"A row may take at most {_BLOCK_BYTES:,} bytes. Received: a file of which Arrow "
            f"says {str(error)!r:.200}"
        ) from None


def _options(layout: Layout) -> tuple[Any, ...]:
    def skip_if_blank(row: Any) -> str:
        return "error" if row.text.replace(layout.delimiter, "").strip() else "skip"

    return (
        pyarrow.csv.ReadOptions(
            use_threads=False,  # Its threads can lose a row that a piece ends within.
            block_size=_BLOCK_BYTES,
            skip_rows=layout.header_lines,
            column_names=layout.names,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(layout.repeating, _CODED),
            default_column_type=pa.string(),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _has_line_break(cells: Cells) -> bool:
    strings = cells.strings if isinstance(cells, Repeats) else cells.values
    texts = (np.frombuffer(piece, np.uint8) for piece in text_pieces(strings))
    return any(t.min(initial=255) <= ord("\r") and np.isin(t, list(b"\r\n")).any() for t in texts)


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
