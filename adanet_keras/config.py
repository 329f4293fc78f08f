"""Every option, declared once. The flags, the Python arguments and the reference come from here."""

import dataclasses
import math
import numbers
import os
import types
import typing
from dataclasses import dataclass, field
from typing import Any, Self

from adanet_keras.data.options import DataOptions
from adanet_keras.errors import InputError


def option(default: Any, description: str, **rules: Any) -> Any:
    """Declares an option.

    The rules are `choices`, `least`, `above` and `below`, `generators` for an option that only
    those can use, and `free` for one that may change when a run is resumed.
    """
    return field(default=default, metadata={"help": description, **rules})


@dataclass(frozen=True)
class Config(DataOptions):
    """How to read the data and search. An option left at None or empty suits itself to the data."""

    time_limit: float | None = option(
        None,
        "Seconds for the whole run, over all resumptions. With none, it ends when F stops falling.",
        above=0,
        free=True,
    )
    max_iterations: int | None = option(None, "Most iterations in the run.", least=1, free=True)
    seed: int = option(0, "Seed of the folds, the search and the training.", least=0)
    generator: str = option("auto", "The search space.", choices=("auto", "simple_dnn", "paper"))
    layer_size: int | None = option(
        None,
        "Units a layer for the generators paper (its B) and simple_dnn. By default 100.",
        least=1,
        generators=("paper", "simple_dnn"),
    )
    variant: tuple[str, ...] = option(
        (),
        "For the generator paper: P links to the previous member only, D puts dropout on the "
        "links, and R charges the penalty while a candidate trains.",
        choices=("P", "D", "R"),
        generators=("paper",),
    )
    backbone: str | None = option(
        None,
        "A .keras file with a pretrained image encoder, which members share, frozen.",
        generators=("auto",),
    )
    replay: str | None = option(
        None, "A run's directory. Its members are trained again on this data, with no search."
    )
    iteration_steps: int | None = option(
        None, "Steps a fold for every candidate, in place of its own number.", least=1
    )
    distillation: float | None = option(
        None,
        "The share of a candidate's loss that follows the ensemble's predictions, not the labels.",
        above=0,
        below=1,
    )
    trees: bool = option(False, "Add boosted-tree candidates. Needs the extra `trees`.")
    force_grow: bool = option(False, "Keep each iteration's best candidate even if F rises.")
    folds: int | None = option(
        None, "Folds to train each candidate on; 1 is a single validation split.", least=1
    )
    ensembler: tuple[str, ...] = option(
        (), "Kinds of mixture weight that compete.", choices=("scalar", "vector", "matrix", "mean")
    )
    strategy: tuple[str, ...] = option(
        (), "Which ensembles each iteration tries.", choices=("grow", "solo", "all")
    )
    adanet_lambda: float | None = option(
        None,
        "λ, the price of complexity in F. By default 0.5 / rows, and more when F is solved on the "
        "training rows.",
        least=0,
    )
    adanet_beta: float | None = option(
        None, "β, the price of any weight in F. By default 0.5 / rows.", least=0
    )
    complexity: str | None = option(
        None, "The measure r of a member.", choices=("depth", "rademacher", "sd")
    )
    solve_on: str | None = option(
        None, "The rows on which F is solved.", choices=("held_out", "training")
    )
    select_by: str = option(
        "objective",
        "What picks each iteration's ensemble: objective, or a held-out metric such as accuracy. "
        "A custom metric needs max: or min: before its name.",
    )
    workers: int | None = option(
        None, "Folds to train at once. By default one a core.", least=1, free=True
    )
    scheduler: str | None = option(
        None,
        "Address of a Dask scheduler, tcp://HOST:PORT, whose workers train the folds. "
        "Needs the extra `dask`.",
        free=True,
    )
    mirrored: bool = option(
        False, "Split each batch between this machine's GPUs, by MirroredStrategy.", free=True
    )
    stream_above: float | None = option(
        None,
        "Megabytes of training data past which it is streamed from disk. By default 500, or a "
        "sixteenth of the memory if that is less.",
        above=0,
        free=True,
    )
    eager: bool = option(False, "Train without graphs, for debugging.", free=True)
    quiet: bool = option(False, "Print no progress.", free=True)

    def __post_init__(self) -> None:
        for each in dataclasses.fields(self):
            object.__setattr__(self, each.name, _checked(each, getattr(self, each.name)))
        super().__post_init__()

    def updated(self, options: dict[str, Any]) -> Self:
        """Returns a copy with these options changed."""
        known = [each.name for each in dataclasses.fields(self)]
        if unknown := sorted(set(options) - set(known)):
            raise InputError(f"An option must be one of {', '.join(known)}. Received: {unknown}")
        return dataclasses.replace(self, **options)

    def inheriting(self, stored: dict[str, Any]) -> Self:
        """Returns a copy that has a run's stored options wherever this one has the default."""
        unset = [f.name for f in dataclasses.fields(self) if getattr(self, f.name) == f.default]
        return self.updated({name: stored[name] for name in unset if name in stored})

    def check_generator(self, name: str) -> None:
        """Refuses the options that this generator would ignore."""
        for each in dataclasses.fields(self):
            able = each.metadata.get("generators", (name,))
            if name not in able and getattr(self, each.name) != each.default:
                raise InputError(
                    f"{each.name} needs generator={' or '.join(able)}. Received: {name}"
                )

    def identity(self) -> dict[str, Any]:
        """Returns the search options that a resumed run must share, as JSON values.

        Options about reading are left out, because the data that they gave is compared instead.
        """
        reading = {each.name for each in dataclasses.fields(DataOptions)}
        fixed = [f.name for f in dataclasses.fields(self) if not f.metadata.get("free")]
        values = {name: getattr(self, name) for name in fixed if name not in reading}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def value_type(declared: dataclasses.Field[Any]) -> type:
    """Returns an option's type: str, int, float, bool or tuple (of strings)."""
    hint: Any = declared.type
    if isinstance(hint, types.UnionType):
        hint = typing.get_args(hint)[0]
    return typing.get_origin(hint) or hint


def _checked(declared: dataclasses.Field[Any], value: Any) -> Any:
    """Returns the value as the option's own type, if it keeps the option's rules."""

    def require(holds: bool, rule: str) -> None:
        if not holds:
            raise InputError(f"{declared.name} must be {rule}. Received: {value!r}")

    if value is None and declared.default is None:
        return None
    kind, rules = value_type(declared), declared.metadata
    if kind is tuple and isinstance(value, str):
        value = (value,)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    accepted: Any = {int: numbers.Integral, float: numbers.Real, tuple: (tuple, list)}
    require(isinstance(value, accepted.get(kind, kind)), f"of type {kind.__name__}")
    require(kind is bool or not isinstance(value, bool), f"of type {kind.__name__}")
    require(kind is not float or math.isfinite(value), "finite")
    if "least" in rules:
        require(value >= rules["least"], f"at least {rules['least']}")
    if "above" in rules:
        require(value > rules["above"], f"above {rules['above']}")
    if "below" in rules:
        require(value < rules["below"], f"below {rules['below']}")
    if choices := rules.get("choices"):
        chosen = value if kind is tuple else [value]
        require(all(each in choices for each in chosen), f"among {', '.join(choices)}")
    return kind(value)
