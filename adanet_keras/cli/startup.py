"""Prepares the binary's process, and starts TensorFlow without its noise."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

_M_ARENA_MAX = -8  # From glibc's malloc.h.
# Keras and TensorFlow import these if they can, for features that no command uses.
_OPTIONAL = ("jax", "matplotlib", "sklearn")


def spare_addresses() -> None:
    """Under `ulimit -v`, stops Arrow and glibc from reserving 1.7 GB that they never use."""
    with suppress(ImportError, AttributeError):  # Other systems lack the limit or `mallopt`.
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


def import_tensorflow(one_thread_an_op: bool = False) -> None:
    """Imports TensorFlow and finds its devices. Its first lines come before any log level applies.

    Args:
        one_thread_an_op: Suits training, where folds side by side use cores better than split ops.
    """
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # The import makes millions of objects that never die. Collecting among them only costs time.
    gc.disable()
    try:
        with stderr_shut(), _hidden(_OPTIONAL):
            import keras  # noqa: F401
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            if one_thread_an_op and "TF_NUM_INTRAOP_THREADS" not in os.environ:
                tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.list_physical_devices()
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _hidden(packages: Sequence[str]) -> Iterator[None]:
    """Makes it fail to import those of these packages that are not loaded yet."""
    hidden = [name for name in packages if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


@contextmanager
def stderr_shut() -> Iterator[None]:
    """Drops what C++ code writes too. A failure still shows, since its traceback comes later."""
    sys.stderr.flush()
    stderr, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(sink, 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(sink)
