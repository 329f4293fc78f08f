"""What a source may need to know about why it is being read."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from adanet_keras.data import limits
from adanet_keras.data.options import DataOptions
from adanet_keras.data.schema import Schema

# Examples and the work of reading them take about this many times the raw columns again.
GROWTH = 2

Block = TypeVar("Block")


@dataclass(frozen=True)
class Request:
    """One reading of a source.

    Attributes:
        labels: the names of the label columns, where known.
        schema: None while training.
        hold: a source of more bytes than this may come as several tables.
        deadline: when, by `time.monotonic`, to stop waiting for a dataset that may never end.
    """

    options: DataOptions
    labels: tuple[str, ...] = ()
    schema: Schema | None = None
    hold: float = math.inf
    deadline: float = math.inf

    @property
    def predicting(self) -> bool:
        return self.schema is not None and not self.labels

    @property
    def expected_names(self) -> list[str]:
        """Column names by which a header row can be recognised."""
        columns = self.schema.columns if self.schema else ()
        return [*self.labels, *(column.name for column in columns)]

    def gather(
        self, blocks: Iterable[Block], size: Callable[[Block], float]
    ) -> Iterator[list[Block]]:
        """Yields all the blocks together if they are within `hold`, and otherwise one by one."""
        blocks, kept, total = iter(blocks), [], 0.0
        for block in blocks:
            kept.append(block)
            if (total := total + size(block)) > self.hold:
                early = (kept.pop(0) for _ in range(len(kept)))
                yield from ([each] for each in itertools.chain(early, blocks))
                return
            limits.check_memory(GROWTH * total)
        if kept:
            yield kept
