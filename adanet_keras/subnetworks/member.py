"""A trained, frozen subnetwork."""

from dataclasses import dataclass, field

import keras
import numpy as np

from adanet_keras.records import MemberReport


@dataclass(frozen=True, eq=False)
class Member:
    """A trained candidate, with its weight in the ensemble (zero until it has one).

    Attributes:
        model: Maps the features in `reads` to its logits, then its hidden layers.
        held_out_logits: Its logits on the held-out rows, each from a fold that did not train on it.
    """

    name: str
    model: keras.Model
    complexity: float
    held_out_logits: np.ndarray
    weight: np.ndarray = field(default_factory=lambda: np.zeros(()))

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self.model.inputs)

    @property
    def hidden(self) -> tuple[str, ...]:
        """The names under which later candidates can read its hidden layers."""
        return tuple(f"{self.name}.hidden_{i}" for i in range(len(self.model.outputs) - 1))

    @property
    def outputs(self) -> tuple[str, ...]:
        return (f"{self.name}.logits", *self.hidden)

    @property
    def mixed_output(self) -> str:
        """The output that its weight applies to: a matrix takes the last layer."""
        return self.outputs[-1 if self.weight.ndim == 2 else 0]

    def share(self, output: np.ndarray) -> np.ndarray:
        """Returns its term of the ensemble's logits, given its `mixed_output`."""
        return output @ self.weight if self.weight.ndim == 2 else output * self.weight

    def report(self) -> MemberReport:
        layers = [
            f"{type(layer).__name__} {' × '.join(map(str, layer.weights[0].shape))}"
            for layer in _leaves(self.model)
            if layer.weights
        ]
        parameters = self.model.count_params()
        weight = self.weight.tolist()
        return MemberReport(self.name, weight, self.complexity, parameters, self.reads, (*layers,))


def _leaves(layer: keras.Layer) -> list[keras.Layer]:
    if isinstance(layer, keras.Model):
        return [leaf for each in layer.layers for leaf in _leaves(each)]
    return [layer]
