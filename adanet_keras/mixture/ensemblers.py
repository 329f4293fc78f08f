"""Ways to give members their weights."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from adanet_keras.errors import InputError
from adanet_keras.heads import Head
from adanet_keras.heads.arguments import read_nonnegative, read_numbers
from adanet_keras.mixture.designs import Matrix, Vector
from adanet_keras.mixture.solver import check_head, read_rows, solve, solve_mixture

Reads = Literal["logits", "last_layer"]

_FIRST_ORDER_TOLERANCE = 1e-5
_FIRST_ORDER_STEPS = 500


@dataclass(frozen=True)
class Mixture:
    """Members' weights and the F that they reach.

    A weight has shape (), (outputs,) or (units, outputs), and is exactly zero where pruned.
    """

    weights: tuple[np.ndarray, ...]
    bias: np.ndarray
    loss: float
    penalty: float
    objective: float
    converged: bool

    def apply(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """Returns the ensemble's logits, [rows, outputs], from what each member computed."""
        logits = np.zeros((len(inputs[0]), len(self.bias))) + self.bias
        for values, weight in zip(inputs, self.weights, strict=True):
            if weight.any():
                logits += values @ weight if weight.ndim == 2 else values * weight
        return logits


class Ensembler(ABC):
    """Combines members into one set of logits."""

    @property
    def name(self) -> str:
        """Tells this ensembler from the others that compete with it."""
        return type(self).__name__.lower()

    @property
    def reads(self) -> Reads:
        """Which of a member's outputs `mix` takes."""
        return "logits"

    @abstractmethod
    def mix(
        self,
        head: Head,
        inputs: Sequence[np.ndarray],
        complexities: Sequence[float],
        labels: ArrayLike,
        sample_weight: ArrayLike | None = None,
        previous: Sequence[np.ndarray | None] | None = None,
    ) -> Mixture:
        """Weighs the members.

        Args:
            head: The task.
            inputs: Each member's logits, [rows, outputs], or last layer, [rows, units].
            complexities: Each member's r.
            labels: [rows, head.label_width].
            sample_weight: [rows], or None.
            previous: Each member's weight in the last ensemble, or None for a newcomer.
        """


@dataclass(frozen=True)
class Mean(Ensembler):
    """The plain mean of the members' logits. Its F is its loss."""

    def mix(
        self,
        head: Head,
        inputs: Sequence[np.ndarray],
        complexities: Sequence[float],
        labels: ArrayLike,
        sample_weight: ArrayLike | None = None,
        previous: Sequence[np.ndarray | None] | None = None,
    ) -> Mixture:
        head, members = _read_inputs(head, inputs, self.reads)
        labels, shares = read_rows(head, len(members[0]), labels, sample_weight)
        logits = tf.constant(sum(members, np.zeros(members[0].shape)) / len(members))
        loss = float(shares @ head.loss(logits, tf.constant(labels)).numpy())
        weights = tuple(np.array(1 / len(members)) for _ in members)
        return Mixture(weights, np.zeros(head.outputs), loss, 0.0, loss, converged=True)


@dataclass(frozen=True)
class ComplexityRegularized(Ensembler):
    """AdaNet's weights, which minimise the mean loss plus Σⱼ (λ·rⱼ + β)·‖wⱼ‖₁.

    Attributes:
        weights: For each member, one number ("scalar"), one an output ("vector"), or a matrix
            from its last layer to the outputs ("matrix").
        adanet_lambda: λ, the price of complexity.
        adanet_beta: β, the price of any weight.
        bias: Whether to fit a bias, which has no penalty.
        nonnegative: Whether to keep every weight at or above zero.
        warm_start: Whether to start from the members' previous weights.
    """

    weights: Literal["scalar", "vector", "matrix"] = "scalar"
    adanet_lambda: float = 0.0
    adanet_beta: float = 0.0
    bias: bool = False
    nonnegative: bool = False
    warm_start: bool = True

    def __post_init__(self) -> None:
        if self.weights not in ("scalar", "vector", "matrix"):
            raise InputError(
                f"`weights` must be 'scalar', 'vector' or 'matrix'. Received: {self.weights!r}"
            )
        for name in ("adanet_lambda", "adanet_beta"):
            object.__setattr__(self, name, float(read_nonnegative(name, getattr(self, name), ())))

    @property
    def name(self) -> str:
        return self.weights

    @property
    def reads(self) -> Reads:
        return "last_layer" if self.weights == "matrix" else "logits"

    def mix(
        self,
        head: Head,
        inputs: Sequence[np.ndarray],
        complexities: Sequence[float],
        labels: ArrayLike,
        sample_weight: ArrayLike | None = None,
        previous: Sequence[np.ndarray | None] | None = None,
    ) -> Mixture:
        head, members = _read_inputs(head, inputs, self.reads)
        checked = read_nonnegative("complexities", complexities, (len(members),))
        penalties = self.adanet_lambda * checked + self.adanet_beta
        starts = self._starts(head, members, previous)
        initial = np.concatenate([start.ravel() for start in starts])
        sizes = [start.size for start in starts]

        if self.reads == "logits" and len(initial) == len(members):
            solution = solve_mixture(
                np.stack(members, 2).transpose(0, 2, 1),  # Already in the solver's memory order.
                labels,
                head,
                penalties,
                sample_weight=sample_weight,
                bias=self.bias,
                nonnegative=self.nonnegative,
                initial=initial,
            )
        else:
            matrix = self.weights == "matrix"
            squares = np.concatenate([np.einsum("ij,ij->j", m, m, dtype=float) for m in members])
            solution = solve(
                Matrix if matrix else Vector,
                head,
                np.concatenate(members, 1, dtype=np.float32) if matrix else np.stack(members),
                *read_rows(head, len(members[0]), labels, sample_weight),
                squares=np.repeat(squares, head.outputs) if matrix else squares,
                penalties=np.repeat(penalties, sizes),
                initial=initial,
                bias=self.bias,
                nonnegative=self.nonnegative,
                tolerance=_FIRST_ORDER_TOLERANCE,
                max_steps=_FIRST_ORDER_STEPS,
            )

        pieces = np.split(solution.weights, np.cumsum(sizes)[:-1])
        return Mixture(
            tuple(piece.reshape(start.shape) for piece, start in zip(pieces, starts, strict=True)),
            solution.bias,
            solution.loss,
            solution.penalty,
            solution.objective,
            solution.converged,
        )

    def _starts(
        self, head: Head, members: list[np.ndarray], previous: Sequence[np.ndarray | None] | None
    ) -> list[np.ndarray]:
        """Returns each member's starting weight, in the shape of this kind of weight."""
        rank = ("scalar", "vector", "matrix").index(self.weights)
        starts = [np.zeros((each.shape[1], head.outputs)[2 - rank :]) for each in members]
        if previous is None or not self.warm_start:
            return starts
        if len(previous) != len(members):
            raise InputError(
                f"`previous` must have {len(members)} entries. Received: {len(previous)}"
            )
        for start, weight in zip(starts, previous, strict=True):
            # The last ensemble may be another ensembler's, with weights of another kind.
            if weight is not None and (
                np.shape(weight) == start.shape or (rank, np.ndim(weight)) == (1, 0)
            ):
                start[...] = read_numbers("previous", weight)
        return starts


def _read_inputs(
    head: Head, inputs: Sequence[np.ndarray], reads: Reads
) -> tuple[Head, list[np.ndarray]]:
    """Returns the head sized to the members' outputs, and those outputs checked."""
    members = [read_numbers("inputs", each, widen=False) for each in inputs]
    shapes = [each.shape for each in members]
    shared = {shape if reads == "logits" else shape[:1] for shape in shapes}
    if len(shared) != 1 or any(len(shape) != 2 or 0 in shape for shape in shapes):
        raise InputError(
            "`inputs` must be one or more matrices with the same rows and, for logits, the same "
            f"columns. Received: shapes {shapes}"
        )
    head = check_head(head)
    return head.sized(shapes[0][1]) if reads == "logits" else head, members
