"""Exports: the formats, and what can be checked before TensorFlow is imported.

A format is a line in `FORMATS` and a module of the same name with two functions:
`write(model, path)`, and `load(path)`, which gives a function from a dict of arrays to another.
"""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from adanet_keras.ensemble.publishing import check_vacant
from adanet_keras.errors import InputError


@dataclass(frozen=True)
class Format:
    """What a format holds and needs.

    Attributes:
        core: Whether it holds only the numeric core, with the encoder described in PATH.json.
        traced: Whether it holds TensorFlow's ops rather than Keras' layers.
        needs: The modules that come with the extra of the format's name.
    """

    core: bool = False
    traced: bool = True
    folder: bool = False
    suffix: str = ""
    needs: tuple[str, ...] = ()


FORMATS = {
    "keras": Format(traced=False, suffix=".keras"),
    "saved_model": Format(folder=True),
    "litert": Format(core=True, needs=("ai_edge_litert",)),
    "onnx": Format(core=True, needs=("onnxruntime", "tf2onnx")),
}


def check_request(path: Path, name: str, overwrite: bool) -> Format:
    """Returns the named format, if it can be written at this path."""
    if name not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}. Received: {name!r}")
    chosen = FORMATS[name]
    if missing := [module for module in chosen.needs if not importlib.util.find_spec(module)]:
        raise InputError(
            f'The {name} export needs the extra `{name}`: run pip install ".[{name}]" in a clone '
            f"of adanet-keras. Received: no {' and no '.join(missing)}"
        )
    if not path.name.endswith(chosen.suffix):
        raise InputError(f"A {name} export's name must end in {chosen.suffix}. Received: {path}")
    check_vacant(path, overwrite, chosen.folder)
    if chosen.core:
        check_vacant(description_path(path), overwrite)
    return chosen


def description_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")
