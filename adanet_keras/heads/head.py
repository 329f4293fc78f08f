"""What every task provides, with defaults that follow from its loss."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from adanet_keras.errors import InputError
from adanet_keras.heads.arguments import read_numbers, read_shares

# A prior gives an absent class this probability, which keeps its logit finite.
RAREST = 1e-7


class Derivatives(NamedTuple):
    """The first two derivatives of each row's loss with respect to its logits.

    Row i's Hessian is diag(diagonal[i]) − factors[i]ᵀ·factors[i]. Softmax needs one factor, so
    its Hessian takes as much memory as its logits, however many classes there are.
    """

    gradient: tf.Tensor  # [rows, outputs]
    diagonal: tf.Tensor  # [rows, outputs]
    factors: tf.Tensor | None = None  # [rows, rank, outputs]


class Head(ABC):
    """A task. Logits are [rows, outputs] and labels are floats, [rows, label_width].

    A subclass defines `loss`, `link` and `metrics`, and `outputs` and `label_width` unless they
    are 1. The loss must be convex and smooth in the logits. Traces are cached by head, so a head
    is hashable and does not change.
    """

    task: ClassVar[str] = "custom"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A parent's closed forms are wrong for a child that replaces the loss.
        for name in ("derivatives", "prior"):
            if "loss" in vars(cls) and name not in vars(cls):
                setattr(cls, name, getattr(Head, name))

    @property
    def outputs(self) -> int:
        """The number of logits a row."""
        return 1

    @property
    def label_width(self) -> int:
        """The number of label columns."""
        return 1

    @abstractmethod
    def loss(self, logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Returns each row's loss, [rows], in the dtype of the logits."""

    @abstractmethod
    def link(self, logits: Any) -> Any:
        """Turns logits into predictions with `keras.ops`, so that a saved model can hold it."""

    @abstractmethod
    def metrics(
        self, logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None
    ) -> dict[str, float]:
        """Scores logits against labels, with optional row weights."""

    def derivatives(self, logits: tf.Tensor, labels: tf.Tensor) -> Derivatives:
        """Differentiates `loss`. Override it where a closed form is cheaper than autodiff."""
        with tf.GradientTape(persistent=True) as outer:
            outer.watch(logits)
            with tf.GradientTape() as inner:
                inner.watch(logits)
                loss = self.loss(logits, labels)
            gradient = tf.convert_to_tensor(inner.gradient(loss, logits))
            columns = tf.unstack(gradient, self.outputs, axis=1)
        rows = [outer.gradient(column, logits, unconnected_gradients="zero") for column in columns]
        if self.outputs == 1:
            return Derivatives(gradient, rows[0])
        # With eigenpairs (λ, v) and the largest λ called L, the Hessian is L·I − Σ (L − λ)·v·vᵀ.
        values, vectors = tf.linalg.eigh(tf.stack(rows, axis=1))
        largest = values[:, -1:]
        factors = tf.sqrt(largest - values)[:, :, None] * tf.linalg.matrix_transpose(vectors)
        return Derivatives(gradient, largest * tf.ones_like(logits), factors)

    def prior(self, labels: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
        """Returns the constant logits, [outputs], with the lowest mean loss."""
        from scipy.optimize import minimize  # Slow to import, and only users' heads need it.

        labels, shares = self.read_targets(labels, weights)
        targets = tf.constant(labels)

        def mean_loss(constant: np.ndarray) -> tuple[float, np.ndarray]:
            logits = tf.constant(np.tile(constant, (len(shares), 1)))
            gradient = self.derivatives(logits, targets).gradient
            return shares @ self.loss(logits, targets).numpy(), shares @ gradient.numpy()

        return minimize(mean_loss, np.zeros(self.outputs), jac=True).x

    def parts(self) -> list[tuple["Head", slice]]:
        """Returns a single-label head and its logit columns for each label column."""
        return [(self, slice(0, self.outputs))]

    def sized(self, outputs: int) -> "Head":
        """Returns the head for logits of this width, or raises if it cannot take them."""
        if outputs != self.outputs:
            raise InputError(f"{self} needs {self.outputs} logit(s) a row. Received: {outputs}")
        return self

    def check_labels(self, labels: np.ndarray) -> None:  # noqa: B027
        """Raises if finite labels of the right shape hold a value that this task cannot have."""

    def read_targets(
        self, labels: ArrayLike, weights: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns checked labels, [rows, label_width], and row weights that sum to 1."""
        # Heads weigh rows with `np.average`. After `@`, BLAS threads spin on the folds' cores.
        given = read_numbers("labels", labels)
        columns = given[:, None] if given.ndim == 1 else given
        if columns.shape[1:] != (self.label_width,) or not columns.size:
            raise InputError(
                f"`labels` must have shape (rows, {self.label_width}) with at least one row. "
                f"Received: shape {given.shape}"
            )
        self.check_labels(columns)
        return columns, read_shares(weights, len(columns))

    def read_scored(
        self, logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the arguments of `metrics`, checked, with row weights that sum to 1."""
        logits = read_numbers("logits", logits)
        if logits.ndim != 2:
            raise InputError(f"`logits` must be (rows, outputs). Received: shape {logits.shape}")
        labels, shares = self.sized(logits.shape[1]).read_targets(labels, weights)
        if len(logits) != len(labels):
            raise InputError(f"`logits` must have {len(labels)} rows. Received: {len(logits)}")
        return logits, labels, shares


def check_classes(labels: np.ndarray, classes: int) -> None:
    """Raises unless every label is a class index."""
    wrong = labels[(labels < 0) | (labels >= classes) | (labels != np.floor(labels))]
    if wrong.size:
        raise InputError(
            f"`labels` must be whole numbers from 0 to {classes - 1}. Received: {wrong[0]:g}"
        )
