"""Rewrites the reference parts of cli.md and api.md from the code: python docs/generate.py"""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import adanet_keras
from adanet_keras.cli.commands import COMMANDS
from adanet_keras.cli.flags import READING_FLAGS, SEARCH_FLAGS, define_flags
from adanet_keras.distillation import Distillation
from adanet_keras.ensemble.export.exporter import Export

MARKER = "<!-- The rest is written by `python docs/generate.py`. -->\n"
_GROUPS = {"those of the search": SEARCH_FLAGS, "those of reading": READING_FLAGS}


def pages() -> dict[Path, str]:
    """Returns each page as it should be."""
    references = {"cli.md": _commands(), "api.md": _names()}
    paths = {Path(__file__).with_name(name): lines for name, lines in references.items()}
    return {
        path: "\n".join([path.read_text("utf-8").partition(MARKER)[0] + MARKER, *lines])
        for path, lines in paths.items()
    }


def _commands() -> Iterator[str]:
    yield "## Commands\n\n| Command | Does | Needs | Also takes |\n|---|---|---|---|"
    for name, command in COMMANDS.items():
        group = next((k for k, flags in _GROUPS.items() if {*flags} <= {*command.optional}), "")
        own = [f"`--{flag}`" for flag in command.optional if flag not in _GROUPS.get(group, ())]
        needs = ", ".join(f"`--{flag}`" for flag in command.required)
        takes = ", ".join(filter(None, [*own, group]))
        yield f"| `{name}` | {command.act.__doc__} | {needs} | {takes} |"
    flags = define_flags()
    sections = {
        "Of the commands": [name for name in flags if name not in SEARCH_FLAGS],
        "Of reading, which the search takes too": READING_FLAGS,
        "Of the search": [name for name in SEARCH_FLAGS if name not in READING_FLAGS],
    }
    yield "\n## Flags\n"
    for title, names in sections.items():
        yield f"### {title}\n\n| Flag | Default | Meaning |\n|---|---|---|"
        for name in names:
            default = flags[name].default
            shown = "" if default in (None, []) or default is False else f"`{default}`"
            yield f"| `--{name}` | {shown} | {flags[name].help} |"
        yield ""


def _names() -> Iterator[str]:
    public = {name: getattr(adanet_keras, name) for name in adanet_keras.__all__}
    entries = {name: each for name, each in public.items() if not inspect.ismodule(each)}
    for package, module in public.items():
        for name in module.__all__ if inspect.ismodule(module) else ():
            if name not in public and callable(each := getattr(module, name)):
                entries[f"{package}.{name}"] = each
    entries |= {"Export (returned)": Export, "Distillation (returned)": Distillation}
    for name in sorted(entries, key=lambda name: (name != "Estimator", "." in name, name.lower())):
        if getattr(entries[name], "__module__", "").startswith("adanet_keras"):
            yield f"## {name}\n\n```text\n{_entry(entries[name])}\n```\n"


def _entry(thing: Any) -> str:
    parts = [_described(thing.__name__, thing)]
    for name, member in vars(thing).items() if inspect.isclass(thing) else ():
        is_value = isinstance(member, property | cached_property)
        if name[0] != "_" and (is_value or inspect.isroutine(member)) and member.__doc__:
            parts.append(_described(f".{name}", member if is_value else getattr(thing, name)))
    return "\n\n".join(parts)


def _described(name: str, thing: Any) -> str:
    lines = inspect.cleandoc(thing.__doc__ or "").splitlines()
    if dataclasses.is_dataclass(thing) and lines[0].startswith(f"{name}("):
        lines = []  # A dataclass with no docstring is given its signature as one.
    return "\n".join([name + _arguments(thing), *(f"    {line}".rstrip() for line in lines)])


def _arguments(thing: Any) -> str:
    """The signature without types, whose spelling changes with the versions of libraries."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return ""
    if thing is adanet_keras.Config:
        return "(**options)"
    parameters = inspect.signature(thing).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    text = re.sub(r"<function (\S+) at \w+>", r"\1", str(inspect.Signature(bare)))
    return re.sub(r"(.{70,}?,) ", "\\1\n        ", re.sub(r" at 0x\w+", "", text))


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, "utf-8")
