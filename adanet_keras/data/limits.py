"""Sizes past which data is refused, and the check that it fits in memory."""

import contextlib
from pathlib import Path

import psutil

from adanet_keras.errors import InputError

MAX_COLUMNS = 20_000
MAX_CLASSES = 10_000
MAX_CELL_LENGTH = 1_000_000
TOO_LARGE = (
    "The data must fit in memory. Use a sample of its rows, fewer columns or a smaller "
    "--image_size."
)
_SMALL = 2**20


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"A table may have at most {MAX_COLUMNS:,} columns. Received: {count:,}")


def check_memory(needed: float) -> None:
    """Refuses to go on unless `needed` more bytes are free."""
    if needed > _SMALL and needed > (free := free_memory()):
        raise InputError(
            f"{TOO_LARGE} Received: data that needs at least {needed / 1e6:,.0f} MB more, with "
            f"{free / 1e6:,.0f} MB free"
        )


def free_memory() -> int:
    """Bytes left under the machine's memory, a container's limit and `ulimit -v`."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
        free.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            free.append(limit - used.vms)
    return max(0, min(free))
