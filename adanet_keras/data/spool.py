"""Encoded rows on disk, which come back through `tf.data` in shuffled windows."""

import math
import threading
from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf

from adanet_keras.data.scratch import scratch_file, within_disk

# A window is many small blocks from all over the file, so sorted data trains as shuffled data does.
_BLOCK_BYTES, _FEWEST_BLOCKS = 2**15, 2048
_WINDOW_BLOCKS = 512


class Spool:
    """Arrays by name with one entry a row. All are written before any is read."""

    def __init__(self, like: Mapping[str, np.ndarray], most_rows: int) -> None:
        self.rows = 0
        self._record = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in like.items()])
        self._block = max(
            1, min(_BLOCK_BYTES // self._record.itemsize, most_rows // _FEWEST_BLOCKS)
        )
        self._file, self._seeking = scratch_file(self), threading.Lock()

    @property
    def blocks(self) -> int:
        return math.ceil(self.rows / self._block)

    def append(self, arrays: Mapping[str, np.ndarray]) -> None:
        records = np.empty(len(next(iter(arrays.values()))), self._record)
        for name, values in arrays.items():
            records[name] = values
        with within_disk():
            self._file.write(records.view(np.uint8))
            self._file.flush()
        self.rows += len(records)

    def windows(self, blocks: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
        """Yields the rows of these blocks, over and over. The next window loads meanwhile."""
        names = self._record.names or ()
        types = [self._record[name].base for name in names]
        dataset = tf.data.Dataset.from_tensor_slices(blocks).repeat().batch(_WINDOW_BLOCKS)
        read = tf.autograph.experimental.do_not_convert(
            lambda chosen: tuple(tf.numpy_function(self._read, [chosen], types))
        )
        for arrays in dataset.map(read).prefetch(1).as_numpy_iterator():
            yield dict(zip(names, arrays, strict=True))

    def _read(self, blocks: np.ndarray) -> list[np.ndarray]:
        size, filled = self._block * self._record.itemsize, 0
        window = np.empty(size * len(blocks), np.uint8)
        with self._seeking:
            for block in np.sort(blocks).tolist():
                self._file.seek(block * size)
                filled += self._file.readinto(window[filled : filled + size])
        records = window[:filled].view(self._record)
        return [np.ascontiguousarray(records[name]) for name in self._record.names or ()]
