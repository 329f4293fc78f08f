"""Arrays in, the weights that minimise F out."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from adanet_keras.errors import InputError
from adanet_keras.heads import Head
from adanet_keras.heads.arguments import check_count, read_nonnegative, read_numbers
from adanet_keras.mixture.designs import Design, Scalar
from adanet_keras.mixture.newton import newton
from adanet_keras.mixture.objective import Objective, Problem
from adanet_keras.mixture.orthantwise import orthantwise

_SAMPLE = slice(None, None, 16)


@dataclass(frozen=True)
class Solution:
    """The best weights found. They are finite whether or not the solver converged."""

    weights: np.ndarray
    bias: np.ndarray  # [outputs], zero unless a bias was asked for.
    objective: float  # F, the sum of the next two.
    loss: float
    penalty: float
    residual: float  # The largest violation of the optimality conditions, free of units.
    converged: bool  # Whether the residual is within the tolerance.
    steps: int


def solve_mixture(
    logits: ArrayLike,
    labels: ArrayLike,
    head: Head,
    penalties: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    bias: bool = False,
    nonnegative: bool = False,
    initial: ArrayLike | None = None,
    tolerance: float = 1e-9,
    max_steps: int = 100,
) -> Solution:
    """Minimises F(w) = meanᵢ loss(Σⱼ wⱼ·logitsᵢⱼ + b, labelᵢ) + Σⱼ penaltyⱼ·|wⱼ|.

    Args:
        logits: [rows, members, outputs].
        labels: [rows] or [rows, head.label_width].
        head: The task, which gives the loss.
        penalties: λ·r(hⱼ) + β for each member.
        sample_weight: [rows]. The mean over rows becomes a weighted mean.
        bias: Whether to fit b, which has no penalty and may have either sign.
        nonnegative: Whether to keep every weight at or above zero.
        initial: Weights to start from, if they are better than zeros.
        tolerance: The residual at which to stop.
        max_steps: The most Newton steps to take.
    """
    logits = read_numbers("logits", logits, widen=False)
    if logits.ndim != 3 or not logits.size:
        raise InputError(
            "`logits` must have shape (rows, members, outputs), none of them zero. "
            f"Received: shape {logits.shape}"
        )
    rows, members, outputs = logits.shape
    head = check_head(head).sized(outputs)
    labels, shares = read_rows(head, rows, labels, sample_weight)
    penalties = read_nonnegative("penalties", penalties, (members,))
    start = np.zeros(members) if initial is None else read_numbers("initial", initial, (members,))
    check_count("max_steps", max_steps, least=0)

    if not start.any() and np.count_nonzero(shares[_SAMPLE]) >= max(2000, 100 * members):
        # The first steps from zero only find the weights' rough size, which a sample gives too.
        start = solve_mixture(
            logits[_SAMPLE],
            labels[_SAMPLE],
            head,
            penalties,
            sample_weight=shares[_SAMPLE],
            nonnegative=nonnegative,
            tolerance=1e-2,
            max_steps=max_steps,
        ).weights

    features = np.ascontiguousarray(logits.transpose(0, 2, 1))
    return solve(
        Scalar,
        head,
        features,
        labels,
        shares,
        squares=np.einsum("ikj,ikj->j", features, features, dtype=np.float64),
        penalties=penalties,
        initial=start,
        bias=bias,
        nonnegative=nonnegative,
        tolerance=float(read_nonnegative("tolerance", tolerance, ())),
        max_steps=max_steps,
    )


def check_head(head: Head) -> Head:
    """Returns `head`, or raises if it is not one that a trace can be cached by."""
    if not (isinstance(head, Head) and isinstance(head, Hashable)):
        raise InputError(f"`head` must be a hashable Head, such as Binary(). Received: {head!r}")
    return head


def read_rows(
    head: Head, rows: int, labels: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the checked labels and shares of that many rows."""
    labels, shares = head.read_targets(labels, sample_weight)
    if len(labels) != rows:
        raise InputError(f"`labels` must have {rows} rows. Received: {len(labels)}")
    return labels, shares


def solve(
    design: type[Design],
    head: Head,
    features: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
    *,
    squares: np.ndarray,
    penalties: np.ndarray,
    initial: np.ndarray,
    bias: bool,
    nonnegative: bool,
    tolerance: float,
    max_steps: int,
) -> Solution:
    """Minimises F for checked arrays. `squares` sums the squares of what each weight multiplies."""
    count, biases = len(penalties), head.outputs if bias else 0
    problem = Problem(
        tf.cast(features, design.dtype),
        labels,
        shares[:, None],
        penalties=np.pad(penalties, (0, biases)),
        downward=np.pad(np.where(nonnegative, -np.inf, -penalties), (0, biases)),
        norms=np.append(np.sqrt(np.where(squares > 0, squares / len(labels), 1)), np.ones(biases)),
        initial=np.pad(np.maximum(initial, 0) if nonnegative else initial, (0, biases)),
        biases=biases,
        tolerance=np.float64(tolerance),
        max_steps=min(max_steps, tf.int32.max),
    )
    theta, loss, residual, steps = (tensor.numpy() for tensor in _graph(design, head)(problem))
    penalty = float(penalties @ np.abs(theta[:count]))
    return Solution(
        weights=theta[:count],
        bias=np.pad(theta[count:], (0, head.outputs - biases)),
        objective=float(loss) + penalty,
        loss=float(loss),
        penalty=penalty,
        residual=float(residual),
        converged=bool(residual <= tolerance),
        steps=int(steps),
    )


@functools.lru_cache(maxsize=64)
def _graph(design: type[Design], head: Head) -> Callable[[Problem], Any]:
    """Returns the whole solve as a function that is traced once, for any size and options."""
    floats = functools.partial(tf.TensorSpec, dtype=tf.float64)
    integer = tf.TensorSpec([], tf.int32)
    signature = Problem(
        features=tf.TensorSpec([None] * design.rank, design.dtype),
        labels=floats([None, head.label_width]),
        shares=floats([None, 1]),
        penalties=floats([None]),
        downward=floats([None]),
        norms=floats([None]),
        initial=floats([None]),
        biases=integer,
        tolerance=floats([]),
        max_steps=integer,
    )

    def minimise(problem: Problem) -> tuple[tf.Tensor, ...]:
        method = newton if design is Scalar else orthantwise
        point, steps = method(Objective(head, design(problem.features, head.outputs), problem))
        return point.theta, point.loss, point.residual, steps

    return tf.function(minimise, input_signature=[signature], autograph=False)
