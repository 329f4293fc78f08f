"""Puts finished outputs in place: whole or not at all, and over nothing unless asked."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from adanet_keras.errors import InputError


def check_vacant(path: Path, overwrite: bool, folder: bool = False) -> None:
    """Raises unless a file, or a SavedModel's folder, may be written at this path."""
    try:
        if not path.exists() or (folder and path.is_dir() and not any(path.iterdir())):
            return
        replaceable = (path / "saved_model.pb" if folder else path).is_file()
    except OSError as error:
        raise _unwritable(path, error) from error
    if not replaceable:
        kind = "an earlier SavedModel" if folder else "a file"
        raise InputError(f"The output must be a new path, or {kind} to overwrite. Received: {path}")
    if not overwrite:
        raise InputError(
            f"The output must not exist yet, unless --overwrite is given. Received: {path}"
        )


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a draft of `path`. If all goes well, it and the files beside it are moved in place."""
    try:
        parent = path.absolute().parent
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial_", dir=parent) as scratch:
            drafts = Path(scratch, "drafts")
            drafts.mkdir()
            yield drafts / path.absolute().name
            for draft in drafts.iterdir():
                if (target := parent / draft.name).is_dir():
                    target.rename(Path(scratch, "replaced"))
                draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"The output must be a path that can be written. Received: {path} ({error.strerror})"
    )
