"""What a user can say about how data is read."""

from dataclasses import dataclass, field
from typing import Any

from adanet_keras.data.schema import KINDS
from adanet_keras.errors import InputError

_CHOICES = {
    "task": ("binary", "multiclass", "regression", "multilabel"),
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal_mark": (".", ","),
}


def _option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True)
class DataOptions:
    """How a source is read. Whatever is left at None is inferred from the data."""

    task: str | None = _option(
        None, "binary, multiclass, regression or multilabel. By default the label decides."
    )
    weight: str | None = _option(None, "Column of sample weights.")
    group_by: str | None = _option(
        None, "Column whose equal values mark related rows, which validation keeps together."
    )
    time_column: str | None = _option(
        None, "Column of dates or numbers; validation rows are then later than training rows."
    )
    column_types: tuple[str, ...] = _option(
        (), f"NAME:KIND overrides, where KIND is {', '.join(KINDS)} or ignore."
    )
    encoding: str = _option("utf-8", "Character encoding of text files, such as cp1252.")
    date_order: str | None = _option(
        None, "dmy, mdy or ymd: how to read dates such as 01/02/03 where the file does not show it."
    )
    decimal_mark: str | None = _option(
        None, "'.' or ',': how to read numbers such as 1,234 where the file does not show it."
    )
    image_size: int | None = _option(
        None, "Longer side of images, in pixels. By default files are shrunk to at most 64."
    )
    tfds_split: str | None = _option(
        None, "TFDS split, such as train[:10%]. By default train for training, and test otherwise."
    )
    tfds_data_dir: str | None = _option(None, "Folder in which TFDS keeps its data sets.")
    max_examples: int | None = _option(
        None,
        "Examples to draw from a tf.data.Dataset with no known end. By default 100,000 if it is "
        "endless, and up to 100,000,000 if its length is unknown.",
    )

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(
                    f"{name} must be one of {choices}. Received: {getattr(self, name)!r}"
                )
        for name in ("image_size", "max_examples"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1. Received: {getattr(self, name)}")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"encoding must name a character encoding. Received: {self.encoding!r}"
            ) from None
        self.kind_overrides()

    def kind_overrides(self) -> dict[str, str]:
        """`column_types` as a mapping from a column's name to its kind."""
        entries = [self.column_types] if isinstance(self.column_types, str) else self.column_types
        overrides = {}
        for entry in entries:
            name, _, kind = entry.rpartition(":")
            if not name or kind not in (*KINDS, "ignore"):
                raise InputError(
                    f"column_types entries must be NAME:KIND, where KIND is {', '.join(KINDS)} "
                    f"or ignore. Received: {entry!r}"
                )
            overrides[name] = kind
        return overrides
