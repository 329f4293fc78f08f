"""The search space of Cortes et al., "AdaNet", ICML 2017 (arXiv 1607.01097)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from adanet_keras.encoding import Encoder
from adanet_keras.errors import InputError
from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.complexity import Measure
from adanet_keras.subnetworks.dense import DenseNetwork
from adanet_keras.subnetworks.generator import Habits, SearchState
from adanet_keras.subnetworks.simple_dnn import SimpleDNN


@dataclass(frozen=True)
class Paper(SimpleDNN):
    """Proposes two networks that read the frozen members' layers and train on the ensemble's loss.

    Attributes:
        layer_size: B, the units a layer. Each top unit gets its own mixture weight.
        variant: Any of "P" (link to the previous member only), "D" (dropout on the links) and
            "R" (charge the penalty of F while a candidate trains).
        link_dropout: The rate for variant D.
        price: Gives λ·r + β for variant R. The search fills it in from its ensembler.
    """

    variant: Sequence[str] = ()
    link_dropout: float = 0.5
    price: Measure | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_rate("link_dropout")
        if not set(self.variant) <= set("PDR"):
            raise InputError(f"`variant` must be among P, D, R. Received: {self.variant!r}")
        object.__setattr__(self, "variant", tuple(sorted(set(self.variant))))

    def habits(self, encoder: Encoder, rows: int, time_limit: float | None) -> Habits:
        return Habits(
            ensembler=("matrix",),
            complexity="rademacher",
            solve_on="training",
            nonnegative=False,
            tolerance=1e-3,
            patience=1,
        )

    def generate(self, state: SearchState) -> Sequence[DenseNetwork]:
        if (folds := len(state.sample.folds)) > 1:
            raise InputError(f"The paper's links need `folds=1`. Received: {folds} folds")
        return [
            replace(
                network,
                training=replace(network.training, residual=True),
                links="previous" if "P" in self.variant else "all",
                link_dropout=self.link_dropout if "D" in self.variant else 0.0,
                price=self.price if "R" in self.variant else None,
            )
            for network in super().generate(state)
        ]

    def restore(self, report: CandidateReport) -> DenseNetwork:
        network = super().restore(report)
        price = self.price if report.settings["price"] else None
        return replace(network, training=replace(network.training, residual=True), price=price)
