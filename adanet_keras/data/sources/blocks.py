"""The blocks of rows that a file is read in, and how they are gathered into tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from adanet_keras.data.sources.request import Request

_TALL_BYTES = 2**26

Rows = TypeVar("Rows")


@dataclass(frozen=True)
class Block(Generic[Rows]):
    """Some rows, in any form, with the shape and bytes that they take as a plain Arrow table.

    These decide where a streamed file is cut and how much of it is sampled, so a stored run
    resumes only while they stay the same.
    """

    rows: Rows
    height: int
    width: int
    nbytes: int


def gather(blocks: Iterable[Block[Rows]], request: Request) -> Iterator[list[Rows]]:
    """Yields the parts of each table to make: of one, unless they exceed `request.hold`."""
    for groups in request.gather(_tall(blocks), _size):
        yield [block.rows for group in groups for block in group]


def _tall(blocks: Iterable[Block[Rows]]) -> Iterator[list[Block[Rows]]]:
    """Groups the short blocks of a wide table, since a table costs a fixed time for each column."""
    kept = []
    for block in blocks:
        kept.append(block)
        height, size = sum(each.height for each in kept), sum(_size([each]) for each in kept)
        if height >= 2 * block.width or size > _TALL_BYTES:
            yield kept
            kept = []
    if kept:
        yield kept


def _size(blocks: Sequence[Block[Rows]]) -> int:
    cells = sum(block.height * block.width for block in blocks)
    return max(sum(block.nbytes for block in blocks), 8 * cells)
