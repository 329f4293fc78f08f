"""How a step reads gradients and writes variables, in terms that suit any Keras backend."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from adanet_keras.adamax.rule import Gradient, State, Step, Tensor, Variable, advance


class Backend:
    """Serves JAX as it stands. Every gradient is made dense."""

    def untransformed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Keeps the backend from rewriting the function's source."""
        return function

    def copies(self, tensors: list[Tensor]) -> list[Tensor]:
        """Returns tensors that a step may write to without changing these."""
        return tensors

    def run(
        self, step: Callable[[list[Gradient]], None], gradients: list[Gradient], counter: Variable
    ) -> None:
        """Calls `step` on each copy of the variables and counter, with the batch's gradients."""
        step(gradients)

    def summed(self, gradient: Gradient, lazy: bool) -> Gradient:
        """Sums repeated rows, in the state's dtype. Only a lazy gradient stays sparse."""
        values = ops.convert_to_tensor(gradient.values, gradient.state.dtype, sparse=False)
        return gradient._replace(values=values)

    def pruned(self, total: Gradient, like: Gradient) -> Gradient:
        """Keeps the non-zero rows of the dense `total`, if `like` is sparse."""
        return total

    def scalar(self, value: Any, dtype: str) -> Tensor:
        """A number, tensor or variable as a tensor. A number is not rounded to float32 first."""
        if isinstance(value, keras.Variable):
            return self.read(value, dtype)
        if isinstance(value, float):
            value = np.array(value, dtype)
        return ops.convert_to_tensor(value, dtype)

    def read(self, variable: Variable, dtype: str) -> Tensor:
        return ops.cast(ops.stop_gradient(variable.value), dtype)

    def write(self, variable: Variable, value: Tensor) -> None:
        variable.assign(value)

    def update_all(self, gradients: list[Gradient], step: Step) -> None:
        for gradient in gradients:
            self.update(gradient, step)

    def update(self, gradient: Gradient, step: Step) -> None:
        """Moves one variable and its two moments."""
        targets = self._targets(gradient)
        before = [self.read(target, gradient.state.dtype) for target in targets]
        after = advance(step, before[0], before[1], before[2], gradient.values)
        for target, value in zip(targets, after, strict=True):
            self.write(target, value)

    def when(self, condition: Tensor, action: Callable[[], None], states: list[State]) -> None:
        """Calls `action`, which writes only to these states, if the condition holds."""
        if keras.config.backend() != "jax":
            ops.cond(condition, action, lambda: None)
            return
        # A JAX branch cannot assign, so the action always runs and is undone where need be.
        slots = [
            v for s in states for v in (s.variable, s.momentum, s.norm, s.gradient_accumulator)
        ]
        before = [(slot, slot.value) for slot in slots if slot is not None]
        action()
        for slot, value in before:
            slot.assign(ops.where(condition, slot.value, value))

    def _targets(self, gradient: Gradient) -> tuple[Variable, Variable, Variable]:
        return gradient.variable, gradient.state.momentum, gradient.state.norm
