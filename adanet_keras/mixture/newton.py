"""Proximal Newton for scalar weights.

Each step minimises the loss's quadratic model plus the exact penalty, by an active-set method.
Members are nearly collinear, which would cost coordinate descent thousands of sweeps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_keras.mixture.objective import Objective, Point

# Keeps the Hessian of duplicate or constant members positive definite, rounding included.
_DAMPING = 1e-12
# The Hessian is summed over blocks of about this many numbers, which stay in the CPU's cache.
_BLOCK = 2**15


def newton(objective: Objective) -> tuple[Point, tf.Tensor]:
    """Minimises F over a `Scalar` design, and returns the minimum and the step count."""

    def propose(point: Point, memory: Any) -> tuple[Callable[[tf.Tensor], tf.Tensor], Any]:
        direction = _model_minimum(objective, point, _hessian(objective, point)) - point.theta
        return lambda length: point.theta + length * direction, memory

    return objective.minimise(propose)


def _hessian(objective: Objective, point: Point) -> tf.Tensor:
    """Returns the damped Hessian of the mean loss in θ."""
    problem, outputs, members = objective.problem, objective.head.outputs, objective.weights
    _, diagonal, factors = objective.head.derivatives(point.logits, problem.labels)
    diagonal = problem.shares * diagonal
    roots = tf.expand_dims(tf.sqrt(problem.shares), 2)
    rows = tf.size(problem.shares)
    stride = (_BLOCK // outputs // 64 // members + 1) * 64

    def add_block(start: tf.Tensor, square: tf.Tensor, cross: tf.Tensor, coupled: tf.Tensor) -> Any:
        stop = start + stride
        features = problem.features[start:stop]
        scaled = tf.expand_dims(diagonal[start:stop], 2) * features
        square += _inner(features, scaled)
        cross += tf.reduce_sum(scaled[:, : problem.biases], 0)
        if factors is not None:
            own = roots[start:stop] * factors[start:stop]
            projected = tf.concat([own @ features, own[:, :, : problem.biases]], 2)
            coupled += _inner(projected, projected)
        return stop, square, cross, coupled

    unknowns = members + problem.biases
    shapes = (members, members), (problem.biases, members), (unknowns, unknowns)
    _, square, cross, coupled = tf.while_loop(
        lambda start, *_: start < rows,
        add_block,
        (0, *(tf.fill(shape, np.float64(0)) for shape in shapes)),
        parallel_iterations=1,
    )
    corner = tf.linalg.diag(tf.reduce_sum(diagonal, 0)[: problem.biases])
    uncoupled = tf.concat(
        [tf.concat([square, tf.transpose(cross)], 1), tf.concat([cross, corner], 1)], 0
    )
    # The second term bounds the step where the loss has no curvature at all.
    damping = tf.linalg.diag_part(uncoupled) + point.residual * tf.square(problem.norms)
    return uncoupled - coupled + tf.linalg.diag(_DAMPING * damping)


def _inner(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Contracts the first two axes of two tensors of one shape."""
    flat = [-1, tf.shape(left)[2]]
    return tf.matmul(tf.reshape(left, flat), tf.reshape(right, flat), transpose_a=True)


def _model_minimum(objective: Objective, point: Point, hessian: tf.Tensor) -> tf.Tensor:
    """Minimises g·d + ½·dᵀ·H·d + penalty(θ + d), and returns θ + d.

    With the signs fixed this is a linear system. A weight that reaches zero on the way to its
    solution leaves the system; once none does, the zero weight that pulls hardest joins it.
    """
    problem, zeros = objective.problem, objective.zeros
    positions = tf.range(tf.size(zeros))
    is_bias = positions >= objective.weights
    identity = tf.linalg.diag(zeros + 1)
    negligible = 0.5 * problem.tolerance * point.scale

    def pivot(theta: tf.Tensor, solved: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        gradient = point.gradient + tf.reduce_sum(hessian * (theta - point.theta), 1)
        steepest = objective.steepest(theta, gradient, point.noise)
        active = tf.not_equal(theta, zeros) | is_bias
        pull = tf.where(active, zeros, tf.abs(steepest) / problem.norms)
        joins = solved & (tf.reduce_max(pull) > negligible)
        free = active | (joins & tf.equal(positions, tf.argmax(pull, 0, tf.int32)))

        system = tf.where(free & tf.expand_dims(free, 1), hessian, identity)
        target = tf.expand_dims(tf.where(free, -steepest, zeros), 1)
        direction = tf.squeeze(tf.linalg.cholesky_solve(tf.linalg.cholesky(system), target), 1)

        signs = tf.sign(tf.where(active, theta, -steepest))
        shrinks = objective.kinked & (signs * direction < zeros)
        to_zero = tf.where(shrinks, -theta / direction, np.float64(np.inf))
        length = tf.minimum(tf.reduce_min(to_zero), 1)
        theta = tf.where(to_zero <= length, zeros, theta + length * direction)
        return theta, length >= 1, joins | ~solved

    return tf.while_loop(
        lambda theta, solved, unfinished: unfinished,
        pivot,
        (point.theta, False, True),
        maximum_iterations=10 * objective.weights + 10,
    )[0]
