"""Where the table search starts, and the changes that it can make to a network that helped."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.table.network import TableNetwork

# Members that read the numbers differently make different mistakes, which a mixture cancels.
# Weight decay and sparsity here are factors on the amounts that suit the table.
FAMILIES = {
    "bins": TableNetwork(bins=256, weight_decay=1),
    "repeats": TableNetwork(bins=128, repeats=True, weight_decay=1),
    "sparse": TableNetwork(bins=256, linear=True, sparsity=0.2, weight_decay=0.4),
    "hats": TableNetwork(hats=256, weight_decay=1.5),
    "shallow": TableNetwork(bins=64, layers=1, width=64, weight_decay=1),
    "periodic": TableNetwork(waves=12, frequency=6.0, weight_decay=0.7),
    "fourier": TableNetwork(ranks=True, waves=128, joint=True, layers=1, weight_decay=0.4),
    "ranks": TableNetwork(ranks=True, weight_decay=1.5),
    "plain": TableNetwork(layers=3, smooth=True, weight_decay=0.25),
}
NEED_NUMBERS = ("repeats", "hats", "periodic", "fourier", "ranks")
# Brief runs of the first two that apply show whether the label follows single columns sharply,
# or many smoothly, or hardly any. That picks the order in which the families are tried.
ORDERS = {
    "opening": "bins fourier shallow plain ranks periodic hats repeats sparse",
    "sharp": "bins repeats sparse hats periodic fourier plain ranks shallow",
    "smooth": "fourier bins plain sparse periodic ranks hats repeats shallow",
    "noisy": "bins sparse ranks shallow repeats fourier periodic hats plain",
}


@dataclass(frozen=True)
class Move:
    """A change, with how likely it is to help a network that overfits and one that does not."""

    apply: Callable[[TableNetwork], TableNetwork]
    if_overfit: float
    otherwise: float


def _regularised(network: TableNetwork, factor: float) -> TableNetwork:
    dropout = min(0.5, round(network.dropout * factor**0.3, 3))
    return replace(network, weight_decay=min(10, network.weight_decay * factor), dropout=dropout)


def _recoded(network: TableNetwork, factor: float) -> TableNetwork:
    bins, hats = (min(768, int(count * factor)) for count in (network.bins, network.hats))
    frequency = network.frequency * (factor if network.waves else 1)
    return replace(network, bins=bins, hats=hats, frequency=frequency)


MOVES = {
    "longer": Move(lambda n: replace(n, epochs=3 * n.epochs), 0.0, 1.0),
    "shorter": Move(lambda n: replace(n, epochs=n.epochs / 3), 0.5, 0.02),
    "wider": Move(lambda n: replace(n, width=min(512, n.width * 3 // 2 // 32 * 32)), 0.1, 0.5),
    "deeper": Move(lambda n: replace(n, layers=min(5, n.layers + 1)), 0.1, 0.4),
    "stricter": Move(lambda n: _regularised(n, 3), 1.0, 0.3),
    "freer": Move(lambda n: _regularised(n, 1 / 3), 0.0, 0.4),
    "sparser": Move(lambda n: replace(n, sparsity=3 * n.sparsity), 0.5, 0.3),
    "linear": Move(lambda n: replace(n, linear=not n.linear), 0.2, 0.25),
    "masked": Move(lambda n: replace(n, masking=min(0.45, n.masking + 0.15)), 0.5, 0.25),
    "smoother": Move(lambda n: replace(n, smooth=True, weight_decay=n.weight_decay / 2), 0.0, 0.2),
    "finer": Move(lambda n: _recoded(n, 2), 0.05, 0.25),
    "coarser": Move(lambda n: _recoded(n, 1 / 3), 0.4, 0.15),
}


def overfits(report: CandidateReport) -> bool:
    """Whether held-out loss was at its best well before the rate had annealed."""
    return report.best_progress is not None and report.best_progress < 0.6
