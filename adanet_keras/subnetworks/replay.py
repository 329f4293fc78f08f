"""Proposes the members of a finished run again, in place of a search."""

from collections.abc import Sequence
from dataclasses import dataclass

from adanet_keras.records import IterationReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.generator import Generator, SearchState


@dataclass(frozen=True)
class Replay(Generator):
    """Rebuilds the last ensemble of `history` with the generator that found it.

    Attributes:
        distilled: Whether an option makes each member learn from those before it.
    """

    inner: Generator
    history: Sequence[IterationReport]
    distilled: bool = False

    def generate(self, state: SearchState) -> Sequence[Builder]:
        rounds = self.rounds()
        return rounds[len(state.history)] if len(state.history) < len(rounds) else ()

    def rounds(self) -> list[list[Builder]]:
        """Returns the builders of each iteration.

        Members that depend on earlier ones join in their old order. Otherwise one iteration trains
        them all, so that they share a time limit.
        """
        members = {member.name: member for member in self.history[-1].members}
        rounds = [
            [self.inner.restore(report) for report in reports]
            for iteration in self.history
            if (reports := [each for each in iteration.candidates if each.name in members])
        ]
        builders = [builder for each in rounds for builder in each]
        linked = any(
            name.partition(".")[0] in members for m in members.values() for name in m.reads
        )
        taught = any(builder.recipe.residual or builder.recipe.distillation for builder in builders)
        return rounds if linked or taught or self.distilled else [builders]
