"""A head is a task: a loss, its derivatives, a link from logits to predictions, and metrics."""

from adanet_keras.heads.binary import Binary
from adanet_keras.heads.head import Derivatives, Head
from adanet_keras.heads.multiclass import MultiClass
from adanet_keras.heads.multihead import MultiHead
from adanet_keras.heads.multilabel import MultiLabel
from adanet_keras.heads.regression import Regression

__all__ = ["Binary", "Derivatives", "Head", "MultiClass", "MultiHead", "MultiLabel", "Regression"]
