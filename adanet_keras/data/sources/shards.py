"""One table in many files: a folder of them, or a pattern such as part-*.parquet."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from adanet_keras.data.cells import Cells
from adanet_keras.data.schema import listing
from adanet_keras.data.sources import files, folders
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table, join_tables
from adanet_keras.errors import InputError

_TEST_SPLIT = re.compile(r"(?i)(^|[\W_])(test|testing|val|valid|validation|dev|eval)($|[\W_\d])")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find(path: Path) -> list[Path]:
    """The table files that a pattern matches, or that a folder without images holds."""
    if not os.path.isdir(path):  # noqa: PTH112 - unlike Path's, it takes a name of any length.
        matches = [] if os.path.lexists(path) else glob.glob(str(path), recursive=True)  # noqa: PTH207
        return sorted((each for each in map(Path, matches) if each.is_file()), key=_in_order)
    names = folders.visible_files(path)
    if any(name.lower().endswith(folders.IMAGE_SUFFIXES) for name in names):
        return []
    # Spark and its kin mark their bookkeeping with an underscore.
    paths = [path / name for name in names if not re.search("(^|/)_", name)]
    paths = sorted((each for each in paths if files.suffix(each) in files.SUFFIXES), key=_in_order)
    tests = {bool(_TEST_SPLIT.search(str(each.relative_to(path)))) for each in paths}
    if len(tests) > 1:
        raise InputError(
            "A folder's files must be parts of one split; pass one file, or a pattern such as "
            f"{str(path / 'train*')!r}. Received: {listing(names)}"
        )
    return paths


def read(paths: Sequence[Path], root: Path, request: Request) -> Iterator[Table]:
    """The files' rows, in order. A folder named KEY=VALUE below `root` adds a column."""
    tables = _tables(paths, root, request)
    return map(join_tables, request.gather(tables, lambda table: table.size))


def _tables(paths: Sequence[Path], root: Path, request: Request) -> Iterator[Table]:
    names: set[str] = set()
    for path in paths:
        pairs = [part.split("=", 1) for part in path.parent.parts if part not in root.parts]
        keys = {pair[0]: unquote(pair[1]) for pair in pairs if len(pair) == 2}
        try:
            for table in filter(len, files.read(path, request)):
                added = {key: _repeated(value, len(table)) for key, value in keys.items()}
                table = replace(table, columns=added | table.columns)
                names = names or set(table.columns)
                # In JSON an absent key is a missing value.
                if (odd := names ^ set(table.columns)) and "json" not in files.suffix(path):
                    raise InputError(
                        "Every file must have the first one's columns. "
                        f"Received: one that differs in {listing(sorted(odd))}"
                    )
                yield table
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _repeated(value: str, rows: int) -> Cells:
    return Cells(pa.repeat("" if value == _NO_PARTITION else value, rows))


def _in_order(path: Path) -> list[str]:
    """Puts part-2 before part-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
