"""Orthant-wise L-BFGS, for weights too many to form a Hessian. It reads only gradients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from adanet_keras.mixture.objective import Objective, Point

_PAIRS = 30


class _Memory(NamedTuple):
    """The latest values of θ and of the gradient, oldest first, in units where norms are 1."""

    thetas: tf.Tensor
    gradients: tf.Tensor


def orthantwise(objective: Objective) -> tuple[Point, tf.Tensor]:
    """Minimises F over any design, and returns the last point and the step count."""
    norms, zeros = objective.problem.norms, objective.zeros

    def propose(point: Point, memory: _Memory) -> tuple[Callable[[tf.Tensor], tf.Tensor], _Memory]:
        thetas = tf.concat([memory.thetas[1:], [point.theta * norms]], 0)
        gradients = tf.concat([memory.gradients[1:], [point.gradient / norms]], 0)
        steepest = objective.steepest(point.theta, point.gradient, point.noise)
        active = tf.not_equal(point.theta, zeros)
        # Curvature is estimated only among the weights that this step may move.
        free = active | tf.not_equal(steepest, zeros)
        moves = tf.where(free, thetas[1:] - thetas[:-1], zeros)
        changes = tf.where(free, gradients[1:] - gradients[:-1], zeros)
        direction = -_inverse_hessian_times(steepest / norms, moves, changes) / norms
        signs = tf.sign(tf.where(active, point.theta, -steepest))

        def path(length: tf.Tensor) -> tf.Tensor:
            theta = point.theta + length * direction
            return tf.where(objective.kinked & (signs * theta <= zeros), zeros, theta)

        return path, _Memory(thetas, gradients)

    # NaN marks the past that does not exist yet: its pairs fail the curvature test.
    unknown = tf.fill([_PAIRS + 1, tf.size(zeros)], np.float64(np.nan))
    return objective.minimise(propose, _Memory(unknown, unknown))


def _inverse_hessian_times(vector: tf.Tensor, moves: tf.Tensor, changes: tf.Tensor) -> tf.Tensor:
    """L-BFGS's two-loop recursion, with each loop written as one triangular solve."""
    curvatures = tf.reduce_sum(moves * changes, 1)
    squares = tf.reduce_sum(changes * changes, 1)
    usable = curvatures > 1e-8 * tf.sqrt(squares * tf.reduce_sum(moves * moves, 1))
    moves, changes = tf.boolean_mask(moves, usable), tf.boolean_mask(changes, usable)
    scale = tf.concat([[np.float64(1)], tf.boolean_mask(curvatures / squares, usable)], 0)[-1]

    vector = tf.expand_dims(vector, 1)
    products = tf.matmul(moves, changes, transpose_b=True)
    first = tf.linalg.triangular_solve(products, moves @ vector, lower=False)
    guess = scale * (vector - tf.matmul(changes, first, transpose_a=True))
    target = tf.expand_dims(tf.linalg.diag_part(products), 1) * first - changes @ guess
    second = tf.linalg.triangular_solve(products, target, lower=False, adjoint=True)
    return tf.squeeze(guess + tf.matmul(moves, second, transpose_a=True), 1)
