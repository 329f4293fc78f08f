"""The default search space, which follows from the schema."""

from adanet_keras.config import Config
from adanet_keras.encoding import Encoder, ImageEncoding
from adanet_keras.subnetworks.generator import Generator
from adanet_keras.subnetworks.image.backbone import Backbone
from adanet_keras.subnetworks.image.generator import ImageGenerator
from adanet_keras.subnetworks.mixed.generator import JointGenerator, Turns
from adanet_keras.subnetworks.table.generator import TableGenerator
from adanet_keras.subnetworks.text.generator import TextGenerator

# By the name of the encoding that each reads.
_SPACES: dict[str, type[Generator]] = {
    "table": TableGenerator,
    "text": TextGenerator,
    "image": ImageGenerator,
}


def automatic(config: Config, encoder: Encoder) -> Generator:
    """Returns the space of the one kind of column, or else all the spaces taking turns."""
    names = [encoding.name for encoding in encoder.encodings]
    spaces = {name: _SPACES[name]() for name in names if name in _SPACES}
    # Joint networks go first, so that even one iteration uses every column.
    if config.backbone:
        encoder.require(ImageEncoding)
        del spaces["image"]
        spaces = {"joint": Backbone(config.backbone), **spaces}
    elif len(names) > 1 or not spaces:
        spaces = {"joint": JointGenerator(), **spaces}
    return Turns(spaces) if len(spaces) > 1 else next(iter(spaces.values()))
