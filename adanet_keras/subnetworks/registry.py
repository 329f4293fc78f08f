"""The generators that `--generator` names."""

from collections.abc import Callable

from adanet_keras.config import Config
from adanet_keras.encoding import Encoder
from adanet_keras.subnetworks.auto import automatic
from adanet_keras.subnetworks.generator import Generator
from adanet_keras.subnetworks.paper import Paper
from adanet_keras.subnetworks.simple_dnn import SimpleDNN

GENERATORS: dict[str, Callable[[Config, Encoder], Generator]] = {
    "auto": automatic,
    "simple_dnn": lambda config, _: SimpleDNN(config.layer_size or SimpleDNN.layer_size),
    "paper": lambda config, _: Paper(config.layer_size or Paper.layer_size, variant=config.variant),
}
