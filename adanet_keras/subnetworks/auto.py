"""The default search space, which follows from the schema."""

from adanet_keras.config import Config
from adanet_keras.encoding import Encoder
from adanet_keras.subnetworks.generator import Generator
from adanet_keras.subnetworks.table.generator import TableGenerator


def automatic(config: Config, encoder: Encoder) -> Generator:
    return TableGenerator()
