"""Table files: delimited text, Parquet, Excel workbooks and JSON Lines."""

import bz2
import gzip
import itertools
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from adanet_keras.data import limits
from adanet_keras.data.assembly import to_cells
from adanet_keras.data.sources import arrays, delimited
from adanet_keras.data.sources.blocks import Block, gather
from adanet_keras.data.sources.headers import SEARCHED_ROWS, drop_filler, find_header
from adanet_keras.data.sources.request import GROWTH, Request
from adanet_keras.data.table import Table, column_names, join_tables
from adanet_keras.errors import InputError

_CHUNK_ROWS, _CHUNK_CELLS = 2**15, 2**20
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_UNSUPPORTED = (".xls", ".ods", ".numbers", ".pkl", ".pickle", ".npy", ".npz", ".h5", ".tar")


def read(path: Path, request: Request) -> Iterator[Table]:
    """The file's rows."""
    try:
        if not path.is_file():
            fault = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(
                f"The data must be a file, a folder or tfds:NAME. "
                f"Received: {str(path)!r}, which {fault}"
            )
        if suffix(path) in _UNSUPPORTED:
            raise InputError(
                "A table must be saved as CSV, Parquet, .xlsx or JSON Lines. "
                f"Received: {str(path)!r}"
            )
        yield from _READERS.get(suffix(path), _read_delimited)(path, request)
    except MemoryError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"The file must be text encoded as {request.options.encoding.upper()}; pass --encoding "
            f"for another, such as cp1252 or utf-16. Received: {str(path)!r} ({error})"
        ) from None
    except _DAMAGE as error:
        raise InputError(
            f"The file must be readable and undamaged. Received: {str(path)!r} ({error})"
        ) from None


def suffix(path: Path) -> str:
    """The extension that gives a file's format, before any compression's."""
    return (Path(path.stem) if path.suffix.lower() in _DECOMPRESSORS else path).suffix.lower()


def _unzip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"A .zip must hold one table file. Received: {len(names)} files")
        return archive.open(names[0])


_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _unzip,
}


def _opener(path: Path) -> delimited.Opener:
    return lambda: _DECOMPRESSORS.get(path.suffix.lower(), pa.input_stream)(path)


def _read_delimited(path: Path, request: Request) -> Iterator[Table]:
    if layout := delimited.find_layout(_opener(path), request):
        blocks = delimited.read(_opener(path), layout, request.options.encoding)
        for index, table in enumerate(map(join_tables, gather(blocks, request))):
            yield drop_filler(table, request, continued=index > 0)


def _read_parquet(path: Path, request: Request) -> Iterator[Table]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        limits.check_columns(len(names))
        batches = file.iter_batches(
            max(1, _CHUNK_CELLS // len(names or [0])), columns=names, use_threads=False
        )
        tables = (pa.Table.from_batches([batch]) for batch in batches)
        blocks = (Block(t, len(t), t.num_columns, t.get_total_buffer_size()) for t in tables)
        for parts in gather(blocks, request):
            yield arrays.from_arrow(pa.concat_tables(parts))


def _read_workbook(path: Path, request: Request) -> Iterator[Table]:
    """Reads the first of the sheets whose header has the most of the expected names."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        limits.check_memory(GROWTH * sum(entry.file_size for entry in archive.infolist()))
    try:
        with path.open("rb") as file:
            sheets = []
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs record the size wrongly.
                rows = sheet.iter_rows(values_only=True)
                if head := list(itertools.islice(rows, SEARCHED_ROWS)):
                    index, found = find_header(head, request.expected_names)
                    sheets.append((found, itertools.chain(head[index:], rows)))
            rows = list(max(sheets, key=lambda pair: pair[0])[1]) if sheets else []
    except (KeyError, ValueError, SyntaxError) as error:  # An absent part or broken XML.
        raise zipfile.BadZipFile(error) from None
    columns = list(itertools.zip_longest(*rows))
    names = column_names(column[0] for column in columns)
    cells = [to_cells(column[1:]) for column in columns]
    yield drop_filler(Table(dict(zip(names, cells, strict=True))), request)


def _read_json(path: Path, request: Request) -> Iterator[Table]:
    """Reads an object a line, or one array of objects."""

    def size(records: list[Any]) -> int:
        return len(records) * 4 * len(repr(records[0]))

    with delimited.open_text(_opener(path), request.options.encoding) as file:
        records = _json_records(file)
        blocks = iter(lambda: list(itertools.islice(records, _CHUNK_ROWS)), [])
        known: list[str] = []
        for gathered in request.gather(blocks, size):
            table = arrays.from_records(list(itertools.chain(*gathered)), known)
            known = list(table.columns)
            yield table


def _json_records(file: IO[str]) -> Iterator[Any]:
    for number, line in enumerate(file, 1):
        try:
            if number == 1 and line.lstrip().startswith("["):
                yield from json.loads(line + file.read())
            elif line.strip():
                yield json.loads(line)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"Every line must be one JSON object. "
                f"Received: line {number}, {line!r:.80} ({error})"
            ) from None


_READERS = {
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".json": _read_json,
}
SUFFIXES = (".csv", ".tsv", *_READERS)
