"""Folders of images. The sub-folder that an image is under names its class."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from adanet_keras.data.assembly import to_cells
from adanet_keras.data.cells import Cells, spell
from adanet_keras.data.schema import listing
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff")
_CHUNK_IMAGES = 1024


def read(path: Path, request: Request) -> Iterator[Table]:
    """The images in order of name. For prediction any layout will do, and so will one file."""
    if not path.exists():
        raise InputError(f"The image must exist. Received: {str(path)!r}")
    root, files = (path, visible_files(path)) if path.is_dir() else (path.parent, [path.name])
    names = [
        name
        for name in files
        if name.lower().endswith(IMAGE_SUFFIXES) and (request.predicting or "/" in name)
    ]
    if not names:
        layout = "images" if request.predicting else "one sub-folder of images for each class"
        raise InputError(
            f"A data folder must hold table files, or {layout}. Received: {str(path)!r}, with "
            f"{listing(files, 3) or 'no files'}"
        )
    table = Table(
        {"image": Cells(np.array([root / name for name in names], object), "image")},
        names=np.array([name.encode(errors="replace").decode() for name in names], object),
    )
    if not request.predicting:
        classes = [spell(name.partition("/")[0]) for name in names]
        if set(classes) >= {"train", "test"} or set(classes) >= {"train", "val"}:
            raise InputError(
                "A data folder's sub-folders must be classes, not splits; pass "
                f"{str(path / 'train')!r}. Received: {listing(sorted(set(classes)))}"
            )
        labels = {"label": to_cells(classes, "category")}
        table = Table(table.columns, labels, names=table.names)
    if strays := sorted(set(files) - set(names)):
        table = table.noting(f"Skipped {len(strays):,} stray file(s): {listing(strays, 3)}.")
    step = len(names) if request.hold else _CHUNK_IMAGES
    for start in range(0, len(names), step):
        yield table.take(np.arange(start, min(start + step, len(names))))


def visible_files(root: Path) -> list[str]:
    files, seen = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        seen.add(Path(folder).resolve())
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not name.startswith((".", "__MACOSX")) and Path(folder, name).resolve() not in seen
        ]
        relative = Path(folder).relative_to(root)
        files += [(relative / name).as_posix() for name in names if not name.startswith(".")]
    return sorted(files)
