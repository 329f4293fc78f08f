"""The encoder's features as the plain tensors that ordinary networks read."""

from typing import Any

import keras
import numpy as np
from keras import ops

from adanet_keras.data.schema import listing
from adanet_keras.encoding.table import TableEncoding, joined
from adanet_keras.errors import InputError
from adanet_keras.subnetworks.builder import BuildContext
from adanet_keras.subnetworks.table.expansions import Expansions

AS_ONE_ARRAY = 'give the data as {"x": array}, which reaches a model unchanged'
# The encoder's smooth clip keeps a scaled number within this.
_SOFT_LIMIT = 3.0


def dense_input(context: BuildContext) -> Any:
    """Returns one matrix: scaled numbers, one-hot categories, then arrays and pixels, flattened."""
    if texts := [c.name for c in context.encoder.schema.columns if c.kind == "text"]:
        raise InputError(
            "A dense input holds numbers, dates, categories, arrays and images; set column_types "
            f"to NAME:category or NAME:ignore for the rest. Received: the text {listing(texts)}"
        )
    blocks = []
    if table := context.encoder.find(TableEncoding):
        if table.scales:
            blocks.append(context.input("numbers"))
        if table.vocabularies and len(codes := Expansions.of(context.sample).hats(0)):
            blocks.append(codes.hats(context.input("levels")))
    blocks += [keras.layers.Flatten()(array_input(context, name)) for name in arrays(context)]
    return joined(blocks)


def arrays(context: BuildContext) -> list[str]:
    """Returns the names of the features that hold an image or a tensor."""
    return [name for name in context.encoder.specs if name.startswith(("image", "tensor"))]


def array_input(context: BuildContext, feature: str, pixels: float = 1) -> Any:
    """Returns a feature as it is, except that an image becomes floats from 0 to `pixels`."""
    values = context.input(feature)
    return ops.cast(values, "float32") * (pixels / 255) if values.dtype == "uint8" else values


def unscaled_input(context: BuildContext) -> Any:
    """Returns a table of numbers in its own units, by undoing the encoder's scaling."""
    schema, table = context.encoder.schema, context.encoder.find(TableEncoding)
    if others := [*schema.left_out, *(c.name for c in schema.columns if c.kind != "number")]:
        raise InputError(
            f"A trained model reads a table whose columns are all kept as numbers; {AS_ONE_ARRAY}. "
            f"Received: the other columns {listing(others)}"
        )
    assert table is not None
    center, spread = np.array([(s.center, s.spread) for s in table.scales], np.float32).T
    squashed = context.input("numbers")[:, : len(center)]
    return squashed * ops.rsqrt(1 - ops.square(squashed / _SOFT_LIMIT)) * spread + center
