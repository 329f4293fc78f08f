"""The values that each hyper-parameter may take."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from adanet_keras.errors import InputError


class _Range(NamedTuple):
    wording: str
    holds: Callable[[float], bool]
    optional: bool = False
    kind: type = float


def _count_from(least: int) -> _Range:
    return _Range(f"an integer >= {least}", lambda x: x >= least and x % 1 == 0, True, int)


_NON_NEGATIVE = _Range("a finite number >= 0", lambda x: 0 <= x < math.inf)
_POSITIVE = _Range("a finite number > 0", lambda x: 0 < x < math.inf, optional=True)
# Anything closer to 1 is 1 in float32.
_DECAY_RATE = _Range("a number in [0, 1)", lambda x: 0 <= x < 1 - 2**-25)
_RANGES = {
    "learning_rate": _NON_NEGATIVE._replace(
        wording=f"{_NON_NEGATIVE.wording}, a schedule or a callable"
    ),
    "beta_1": _DECAY_RATE,
    "beta_2": _DECAY_RATE,
    # A smaller ε is flushed to zero in float32, and a zero gradient would then give 0/0.
    "epsilon": _Range("a finite number >= 1e-37", lambda x: 1e-37 <= x < math.inf),
    "weight_decay": _NON_NEGATIVE._replace(optional=True),
    "clipnorm": _POSITIVE,
    "clipvalue": _POSITIVE,
    "global_clipnorm": _POSITIVE,
    "ema_momentum": _Range("a number in [0, 1]", lambda x: 0 <= x <= 1),
    "ema_overwrite_frequency": _count_from(1),
    "loss_scale_factor": _POSITIVE,
    "gradient_accumulation_steps": _count_from(2),
}


def checked(**hyperparameters: Any) -> dict[str, Any]:
    """Returns the hyper-parameters as Keras stores them, or refuses the first bad one by name."""
    return {name: _checked(name, value) for name, value in hyperparameters.items()}


def _checked(name: str, value: Any) -> Any:
    if name in ("use_ema", "lazy"):
        if value not in (True, False):
            raise InputError(f"`{name}` must be True or False. Received: {name}={value!r}")
        return bool(value)
    allowed = _RANGES[name]
    if (value is None and allowed.optional) or (name == "learning_rate" and callable(value)):
        return value
    if not allowed.holds(_number(value)):
        wording = allowed.wording + (" or None" if allowed.optional else "")
        raise InputError(f"`{name}` must be {wording}. Received: {name}={value!r}")
    # A variable stays one, so that a callback can change it during training.
    is_variable = hasattr(value, "assign") and name != "learning_rate"
    return value if is_variable else allowed.kind(value)


def _number(value: Any) -> float:
    """NaN, which lies in no range, stands for anything that is not a number."""
    try:
        return math.nan if isinstance(value, str | bytes | bool) else float(value)
    except (TypeError, ValueError):
        return math.nan
