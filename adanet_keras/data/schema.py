"""What was settled about the data at training time, stored so that later data is read alike."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

KINDS = ("number", "category", "date", "text", "image", "tensor")


@dataclass(frozen=True)
class Column:
    """One input of the model.

    Attributes:
        shape: of one image (height, width, channels) or one tensor.
        decimal_mark: "." or ",", for numbers written as text.
        unit: what stands beside every number, such as "$" or "kg".
        date_order: "dmy", "mdy" or "ymd", if the training dates needed one.
        has_gaps: some training rows had no value.
        aliases: other spellings of a value; those that map to "" mean missing.
    """

    name: str
    kind: str
    shape: tuple[int, ...] = ()
    decimal_mark: str = "."
    unit: str = ""
    date_order: str | None = None
    has_gaps: bool = False
    aliases: dict[str, str] = field(default_factory=dict, hash=False, repr=False)

    def reading(self) -> str:
        """The kind, with whatever is notable about the spelling."""
        details = (
            "×".join(map(str, self.shape)),
            "decimal comma" if self.decimal_mark == "," else "",
            self.unit and f"in {self.unit}",
            self.date_order,
        )
        return ", ".join(filter(None, (self.kind, *details)))


@dataclass(frozen=True)
class Target:
    """One label. A class is encoded as its index, a quantity as (value − mean) / scale."""

    name: str
    task: str
    classes: tuple[Any, ...] = ()
    mean: float = 0.0
    scale: float = 1.0

    def decode(self, encoded: Any) -> np.ndarray:
        """Labels in the type and spelling they came in, from indices or standardised values."""
        if self.task == "regression":
            return np.asarray(encoded, np.float64) * self.scale + self.mean
        classes = np.array(self.classes, object if isinstance(self.classes[0], str) else None)
        return classes[np.asarray(encoded).astype(np.intp)]


@dataclass(frozen=True)
class Schema:
    """The inputs and labels of a model.

    Attributes:
        left_out: the reason for each column that is not an input, by name.
        layout: the names of `columns` and `left_out` in their original order, which is how the
            columns of a bare array are matched.
    """

    columns: tuple[Column, ...]
    targets: tuple[Target, ...]
    left_out: dict[str, str] = field(default_factory=dict, hash=False)
    layout: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        return cls(
            tuple(Column(**{**c, "shape": tuple(c["shape"])}) for c in stored["columns"]),
            tuple(Target(**{**t, "classes": tuple(t["classes"])}) for t in stored["targets"]),
            dict(stored["left_out"]),
            tuple(stored["layout"]),
        )

    def describe(self) -> list[str]:
        """Lines that give the task, how each column was read, and which were left out and why."""
        lines = []
        for target in self.targets:
            classes = f", {len(target.classes)} classes: {listing(target.classes)}"
            lines.append(f"Label {target.name!r}: {target.task}{classes if target.classes else ''}")
        groups: dict[str, list[str]] = {}
        for column in self.columns:
            groups.setdefault(f"Read as {column.reading()}", []).append(column.name)
        for name, reason in self.left_out.items():
            groups.setdefault(f"Left out ({reason})", []).append(name)
        return lines + [f"{heading}: {listing(names, 100)}" for heading, names in groups.items()]


def listing(values: Any, most: int = 10) -> str:
    """The first few values, quoted so that control characters and long cells stay harmless."""
    values = list(values)
    shown = [repr(v[:80] + "…" if isinstance(v, str) and len(v) > 80 else v) for v in values[:most]]
    return ", ".join(shown) + (f" and {len(values) - most:,} more" if len(values) > most else "")
