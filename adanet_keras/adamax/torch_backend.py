"""PyTorch's way through a step: a few calls that each update many variables in place."""

import torch

from adanet_keras.adamax.backend import Backend
from adanet_keras.adamax.rule import Gradient, Step, Tensor


class TorchBackend(Backend):
    def copies(self, tensors: list[Tensor]) -> list[Tensor]:
        return [torch.as_tensor(each).detach().clone() for each in tensors]

    def summed(self, gradient: Gradient, lazy: bool) -> Gradient:
        values = gradient.values
        if not (
            isinstance(values, torch.Tensor)
            and values.dtype == getattr(torch, gradient.state.dtype)
            and values.device == gradient.variable.value.device
        ):
            values = super().summed(gradient, lazy).values
        return gradient._replace(values=values.to_dense())

    def update_all(self, gradients: list[Gradient], step: Step) -> None:
        super().update_all([g for g in gradients if g.variable.dtype != g.state.dtype], step)
        if wide := [g for g in gradients if g.variable.dtype == g.state.dtype]:
            with torch.no_grad():
                self._update_in_place(wide, step)

    def _update_in_place(self, gradients: list[Gradient], step: Step) -> None:
        """Does `rule.advance` with PyTorch's foreach operations."""
        rate, beta_1, beta_2, epsilon, power = torch.stack(step[:5]).tolist()
        targets = zip(*map(self._targets, gradients), strict=True)
        weights, momenta, norms = ([each.value for each in column] for column in targets)
        values = [gradient.values for gradient in gradients]
        if step.decay is not None:
            torch._foreach_mul_(weights, 1 - step.decay.item())
        torch._foreach_lerp_(momenta, values, 1 - beta_1)
        torch._foreach_mul_(norms, beta_2)
        torch._foreach_maximum_(norms, torch._foreach_abs(values))
        divisors = torch._foreach_add(norms, epsilon)
        torch._foreach_addcdiv_(weights, momenta, divisors, -rate / (1 - power))
