"""The binary's flags. Those of the search come from `Config`."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from absl import flags

from adanet_keras.config import Config, value_type
from adanet_keras.data.options import DataOptions
from adanet_keras.ensemble.export import FORMATS

_DEFINERS: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    tuple: flags.DEFINE_list,
}
_OWN: dict[str, tuple[type, Any, str]] = {
    "data": (
        str,
        None,
        "A table file, a folder with a sub-folder of images a class, or tfds:NAME.",
    ),
    "label": (str, None, "The column to predict, or several with commas between."),
    "validation": (str, None, "Labelled data to hold out, in place of folds."),
    "model_dir": (str, None, "The run's directory."),
    "output": (str, None, "Where to write."),
    "json": (bool, False, "Print JSON."),
    "format": (str, "keras", f"The export's format. From: {', '.join(FORMATS)}."),
    "member_logits": (bool, False, "Export each member's logits as outputs too."),
    "overwrite": (bool, False, "Replace an existing output."),
    "max_parameters": (int, None, "Most parameters in the distilled network."),
    "test": (str, None, "Labelled data, unseen in training, on which to measure the cost."),
}

SEARCH_FLAGS = tuple(each.name for each in dataclasses.fields(Config))
READING_FLAGS = tuple(each.name for each in dataclasses.fields(DataOptions))


def define_flags() -> flags.FlagValues:
    """Returns a registry of our own, apart from the flags that TensorFlow and TFDS define."""
    declared = dict(_OWN)
    for each in dataclasses.fields(Config):
        choices = each.metadata.get("choices")
        description = each.metadata["help"] + (f" From: {', '.join(choices)}." if choices else "")
        kind = value_type(each)
        declared[each.name] = (kind, [] if kind is tuple else each.default, description)
    values = flags.FlagValues()
    for name, (kind, default, description) in declared.items():
        _DEFINERS[kind](name, default, description, flag_values=values)
    return values


def given(values: flags.FlagValues, names: Iterable[str]) -> dict[str, Any]:
    """Returns the flags among `names` that the user set."""
    return {name: values[name].value for name in names if values[name].present}
