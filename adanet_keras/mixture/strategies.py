"""Which candidate ensembles an iteration tries, given the members and the new candidates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

T = TypeVar("T")


class Strategy(ABC):
    """Groups subnetworks into the ensembles that compete in an iteration."""

    name: ClassVar[str] = "custom"

    @abstractmethod
    def ensembles(self, members: Sequence[T], candidates: Sequence[T]) -> list[tuple[T, ...]]:
        """Returns the subnetworks of each ensemble to try."""


@dataclass(frozen=True)
class Grow(Strategy):
    """The members plus one candidate, for each candidate."""

    name = "grow"

    def ensembles(self, members: Sequence[T], candidates: Sequence[T]) -> list[tuple[T, ...]]:
        return [(*members, candidate) for candidate in candidates]


@dataclass(frozen=True)
class Solo(Strategy):
    """Each candidate alone."""

    name = "solo"

    def ensembles(self, members: Sequence[T], candidates: Sequence[T]) -> list[tuple[T, ...]]:
        return [(candidate,) for candidate in candidates]


@dataclass(frozen=True)
class All(Strategy):
    """The members plus every candidate, as one ensemble."""

    name = "all"

    def ensembles(self, members: Sequence[T], candidates: Sequence[T]) -> list[tuple[T, ...]]:
        return [(*members, *candidates)] if candidates else []
