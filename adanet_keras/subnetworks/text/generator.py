"""The text search: linear models first, then an embedding bag and a convolution."""

from collections.abc import Sequence

from adanet_keras.records import CandidateReport
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.shortlist import Shortlist
from adanet_keras.subnetworks.text.network import TextNetwork

_DESIGNS = (
    TextNetwork(design="linear", learning_rate=0.2, dropout=0.5, epochs=12),
    TextNetwork(design="bag", learning_rate=0.03, dropout=0.4, epochs=12, pieces=8000),
    TextNetwork(design="convolution", learning_rate=0.02, dropout=0.4, epochs=10, width=128),
    TextNetwork(design="linear", learning_rate=0.2, dropout=0.3, epochs=12, pieces=0),
)


class TextGenerator(Shortlist):
    """Word and character n-grams, read in ways that make different mistakes."""

    def designs(self, sample: Sample) -> Sequence[TextNetwork]:
        return [design.suited(sample) for design in _DESIGNS]

    def restore(self, report: CandidateReport) -> Builder:
        return TextNetwork(**report.settings)
