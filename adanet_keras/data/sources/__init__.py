"""Turns each kind of source into tables of raw columns."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from adanet_keras.data.sources import arrays, datasets, files, folders, shards, tfds
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError


def read_tables(source: Any, request: Request) -> Iterator[Table]:
    """The source's rows: as one table unless they exceed `request.hold`, and never none."""
    empty = True
    for table in _read(source, request):
        if len(table):
            empty = False
            yield table
    if empty:
        shown = repr(str(source)) if isinstance(source, (str, os.PathLike)) else "an empty table"
        raise InputError(f"The data must have at least one row. Received: {shown}, with no rows")


def _read(source: Any, request: Request) -> Iterable[Table]:
    if callable(source):
        return _read(source(), request)
    if isinstance(source, str) and source.startswith("tfds:"):
        return tfds.read(source.removeprefix("tfds:"), request)
    if isinstance(source, (str, os.PathLike)):
        path = Path(source).expanduser()
        if paths := shards.find(path):
            return shards.read(paths, path, request)
        if os.path.isdir(path) or path.suffix.lower() in folders.IMAGE_SUFFIXES:  # noqa: PTH112
            return folders.read(path, request)
        return files.read(path, request)
    if datasets.is_dataset(source):
        return datasets.read(source, request)
    return [arrays.read(source, request)]
