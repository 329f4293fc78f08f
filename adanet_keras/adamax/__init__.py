"""The Adamax optimizer. It depends on Keras alone, whichever backend that uses."""

from adanet_keras.adamax.optimizer import Adamax

__all__ = ["Adamax"]
