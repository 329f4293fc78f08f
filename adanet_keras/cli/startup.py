"""Starts TensorFlow without its noise."""

import gc
import os
import sys


def import_tensorflow() -> None:
    """Imports TensorFlow and finds its devices, with stderr shut meanwhile.

    Its first lines are written by C++ before any log level applies. A failure still shows, because
    Python prints its traceback after stderr is back.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    sys.stderr.flush()
    stderr, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    # The import makes millions of objects that never die. Collecting among them only costs time.
    gc.disable()
    try:
        os.dup2(sink, 2)
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        tf.config.list_physical_devices()
    finally:
        gc.freeze()
        gc.enable()
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(sink)
