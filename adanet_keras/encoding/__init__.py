"""From a schema to the Keras layers that turn raw values into numbers."""

from adanet_keras.encoding.encoder import Encoder, Encoding
from adanet_keras.encoding.image import ImageEncoding
from adanet_keras.encoding.table import TableEncoding
from adanet_keras.encoding.tensor import TensorEncoding
from adanet_keras.encoding.text import TextEncoding

__all__ = [
    "Encoder",
    "Encoding",
    "ImageEncoding",
    "TableEncoding",
    "TensorEncoding",
    "TextEncoding",
]
