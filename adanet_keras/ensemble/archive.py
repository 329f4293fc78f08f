"""Compressed `.keras` files, which stock Keras loads as it does its own."""

import io
import zipfile
from pathlib import Path

import keras


def save_compressed(model: keras.Model, path: Path) -> None:
    """Keras leaves its zip uncompressed, and table members' rounded weights shrink by half."""
    model.save(path)
    with (
        zipfile.ZipFile(io.BytesIO(path.read_bytes())) as plain,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as compressed,
    ):
        for name in plain.namelist():
            compressed.writestr(name, plain.read(name))
