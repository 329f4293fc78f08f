"""The generators that `--generator` names."""

from collections.abc import Callable

from adanet_keras.config import Config
from adanet_keras.encoding import Encoder
from adanet_keras.subnetworks.auto import automatic
from adanet_keras.subnetworks.generator import Generator

GENERATORS: dict[str, Callable[[Config, Encoder], Generator]] = {"auto": automatic}
