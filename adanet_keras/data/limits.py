"""Sizes past which data is refused, and the check that it fits in memory."""

import contextlib
import math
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
_MOST_HELD = 500e6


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
    used, (container, addresses) = psutil.Process().memory_info(), _caps()
    free = psutil.virtual_memory().available, container - used.rss, addresses - used.vms
    return int(max(0, min(free)))


def usual_hold() -> float:
    """The bytes of raw data past which training streams. From 8 GiB up, every machine agrees."""
    return min(_MOST_HELD, min(psutil.virtual_memory().total, *_caps()) / 16)


def _caps() -> tuple[float, float]:
    container = addresses = math.inf
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
            container = int(Path("/sys/fs/cgroup", name).read_text())
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        addresses = math.inf if limit == psutil.RLIM_INFINITY else limit
    return container, addresses
