"""F as a graph, and the line-search descent that both solvers run on it.

    F(θ) = Σᵢ shareᵢ · loss(logitsᵢ(θ), labelᵢ) + Σⱼ penaltyⱼ · |θⱼ|

θ is the weights, followed by one bias an output if there is a bias.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from adanet_keras.heads import Head
from adanet_keras.mixture.designs import Design

_SUFFICIENT_DECREASE = 1e-4
_SHORTEST_STEP = 1e-16
_ROUNDING = 1e-14
# Six standard deviations of the relative difference between two numbers rounded to float32.
_FLOAT32_ROUNDING = 2e-7


class Problem(NamedTuple):
    """The data and options of one solve. All are tensors, so one trace serves every solve."""

    features: tf.Tensor
    labels: tf.Tensor
    shares: tf.Tensor  # [rows, 1]
    penalties: tf.Tensor  # This and the next three have the shape of θ.
    downward: tf.Tensor  # The penalty's slope below zero: −penalty, or −∞ where that is forbidden.
    norms: tf.Tensor  # The root mean square of what each unknown multiplies.
    initial: tf.Tensor
    biases: tf.Tensor
    tolerance: tf.Tensor
    max_steps: tf.Tensor


class Point(NamedTuple):
    """F and its slope at θ."""

    theta: tf.Tensor
    logits: tf.Tensor
    loss: tf.Tensor
    value: tf.Tensor
    gradient: tf.Tensor  # Of the loss alone.
    noise: tf.Tensor  # How far rounding the members to float32 can move the gradient.
    scale: tf.Tensor  # The size of the loss's gradient in the logits.
    residual: tf.Tensor


# From a point and a solver's memory to θ as a function of the step length, and the new memory.
Proposal = Callable[[Point, Any], tuple[Callable[[tf.Tensor], tf.Tensor], Any]]


class Objective:
    """Evaluates and minimises F inside a `tf.function`."""

    def __init__(self, head: Head, design: Design, problem: Problem) -> None:
        self.head, self.design, self.problem = head, design, problem
        self.weights = tf.size(problem.initial) - problem.biases
        # Where F is smooth at zero, a step need not stop there.
        self.kinked = problem.downward < problem.penalties
        self.zeros = tf.zeros_like(problem.initial)
        self._precision = _FLOAT32_ROUNDING * problem.norms
        self._sections = tf.stack([self.weights, problem.biases])
        self._padding = tf.reshape(tf.stack([0, head.outputs - problem.biases]), [1, 2])

    def steepest(self, theta: tf.Tensor, gradient: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Returns the shortest subgradient of F, which is zero only at a minimum."""
        penalties, downward = self.problem.penalties, self.problem.downward
        least = tf.where(theta > self.zeros, penalties, downward)
        most = tf.where(theta < self.zeros, downward, penalties)
        shortest = tf.minimum(tf.maximum(gradient + least, self.zeros), gradient + most)
        # Members are float32. Without this, two that differ only by rounding and have no penalty
        # get huge opposite weights that fit the rounding.
        stays = tf.equal(theta, self.zeros) & (tf.abs(gradient) < noise)
        return tf.where(stays, self.zeros, shortest)

    def move(self, point: Point, theta: tf.Tensor, least_scale: tf.Tensor) -> Point:
        """Evaluates F at θ. Only the change is multiplied out, so rounding shrinks with it."""
        weights, bias = tf.split(theta - point.theta, self._sections, num=2)
        change = self.design.forward(weights) + tf.pad(bias, self._padding)
        return self.at(theta, point.logits + change, least_scale)

    def at(self, theta: tf.Tensor, logits: tf.Tensor, least_scale: tf.Tensor) -> Point:
        """Evaluates F at θ, given its logits."""
        problem = self.problem
        losses = tf.expand_dims(self.head.loss(logits, problem.labels), 1)
        loss = tf.reduce_sum(problem.shares * losses)
        slopes = self.head.derivatives(logits, problem.labels).gradient
        shared = problem.shares * slopes
        of_bias = tf.reduce_sum(shared, 0)[: problem.biases]
        gradient = tf.concat([self.design.backward(shared), of_bias], 0)
        noise = self._precision * tf.sqrt(tf.reduce_sum(shared * shared))
        # This makes the residual a cosine, which no change of units in members or labels alters.
        scale = tf.maximum(tf.sqrt(tf.reduce_sum(shared * slopes)), least_scale)
        steepest = self.steepest(theta, gradient, noise)
        residual = tf.reduce_max(tf.abs(steepest) / problem.norms) / scale
        value = loss + tf.reduce_sum(problem.penalties * tf.abs(theta))
        return Point(theta, logits, loss, value, gradient, noise, scale, residual)

    def minimise(self, propose: Proposal, memory: Any = ()) -> tuple[Point, tf.Tensor]:
        """Descends until the residual is small, and returns the last point and the step count."""
        problem = self.problem
        no_logits = tf.zeros([tf.size(problem.shares), self.head.outputs], tf.float64)
        origin = self.at(self.zeros, no_logits, tf.constant(1e-150, tf.float64))
        # In a perfect fit the gradient vanishes but its angle does not, hence a floor.
        least_scale = 1e-3 * origin.scale
        rounding = _ROUNDING * tf.abs(origin.value)

        def search(point: Point, path: Callable[[tf.Tensor], tf.Tensor]) -> tuple[Point, tf.Tensor]:
            def attempt(length: tf.Tensor, *_: Any) -> tuple[tf.Tensor, Point, tf.Tensor]:
                trial = self.move(point, path(length), least_scale)
                promised = tf.reduce_sum(
                    point.gradient * (trial.theta - point.theta)
                    + problem.penalties * (tf.abs(trial.theta) - tf.abs(point.theta))
                )
                change = trial.value - point.value
                # The last steps lower F by less than its rounding error, but show in the residual.
                closer = (change <= rounding) & (trial.residual < point.residual)
                return (
                    length * 0.5,
                    trial,
                    (change < _SUFFICIENT_DECREASE * -tf.abs(promised)) | closer,
                )

            _, trial, moved = tf.while_loop(
                lambda length, _, moved: ~moved & (length > _SHORTEST_STEP),
                attempt,
                (tf.constant(1, tf.float64), point, False),
            )
            return _choose(moved, trial, point), moved

        def step(point: Point, memory: Any, steps: tf.Tensor, _: tf.Tensor) -> tuple[Any, ...]:
            path, memory = propose(point, memory)
            point, moved = search(point, path)
            return point, memory, steps + 1, moved

        def unfinished(point: Point, _: Any, steps: tf.Tensor, moved: tf.Tensor) -> tf.Tensor:
            return moved & (point.residual > problem.tolerance) & (steps < problem.max_steps)

        warm = self.move(origin, problem.initial, least_scale)
        start = _choose(warm.value < origin.value, warm, origin)
        point, _, steps, _ = tf.while_loop(unfinished, step, (start, memory, 0, True))
        return point, steps


def _choose(condition: tf.Tensor, first: Point, second: Point) -> Point:
    return Point(*(tf.where(condition, a, b) for a, b in zip(first, second, strict=True)))
