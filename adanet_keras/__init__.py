"""AutoML with AdaNet: labelled data and a time budget in, one small Keras model out.

Names load on first use, so that `--help` needs no TensorFlow and `Adamax` no AutoML stack.
"""

import importlib
from typing import Any

import wrapt

_PACKAGES = ("heads", "mixture", "subnetworks")
_HOMES = {
    "AdaNetClassifier": "sklearn",
    "AdaNetRegressor": "sklearn",
    "Adamax": "adamax",
    "Backbone": "subnetworks.image.backbone",
    "BuildContext": "subnetworks",
    "Builder": "subnetworks",
    "Config": "config",
    "Estimator": "estimator",
    "Generator": "subnetworks",
    "Habits": "subnetworks",
    "InputError": "errors",
    "Listener": "search.events",
    "Paper": "subnetworks.paper",
    "Pool": "subnetworks.pool",
    "Rademacher": "subnetworks.complexity",
    "Recipe": "subnetworks",
    "SearchState": "subnetworks",
    "SimpleDNN": "subnetworks.simple_dnn",
    "Trainable": "subnetworks.pooled",
    "Trained": "subnetworks.pooled",
    "dense_input": "subnetworks.inputs",
    "solve_mixture": "mixture",
}
__all__ = [*_PACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


# Keras loads only registered classes. Registering when Keras arrives lets a bare
# `import adanet_keras` open a model that was saved with our optimizer.
wrapt.register_post_import_hook(lambda _: importlib.import_module(f"{__name__}.adamax"), "keras")
