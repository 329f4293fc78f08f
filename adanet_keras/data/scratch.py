"""Temporary files for data that is too large for memory."""

import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from adanet_keras.errors import InputError


def scratch_file(owner: object) -> Any:
    """Opens a file that lasts as long as its owner. It has no name, so a kill leaves nothing."""
    with within_disk():
        file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, _discard, file)
    return file


@contextmanager
def within_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            "Streamed data needs room in the temporary folder; TMPDIR chooses another. "
            f"Received: {tempfile.gettempdir()} ({error.strerror})"
        ) from None


def _discard(file: Any) -> None:
    with suppress(OSError):  # On a full disk the last write fails again.
        file.close()
