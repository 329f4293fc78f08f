"""Labels: the task they imply, their classes, and their encoding as numbers."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd

from adanet_keras.data import categories, limits, numbers
from adanet_keras.data.cells import GAPS, Cells, spell
from adanet_keras.data.columns import ColumnReader, are_few
from adanet_keras.data.schema import Column, Target, listing
from adanet_keras.errors import InputError

_HANDFUL = 10


def infer_target(
    name: str, cells: Cells, task: str | None, reader: ColumnReader, from_text: bool
) -> tuple[Target, np.ndarray]:
    """The target and its encoded labels, with NaN where a row has none.

    Args:
        from_text: the source has no types, so that a class written 3 is the integer.
    """
    if cells.holds_arrays:
        raise InputError(f"The label {name!r} must be one value a row. Received: arrays or images")
    numeric = _holds_numbers(name, cells, reader)
    if task == "regression" or (task is None and numeric and cells.declared != "category"):
        known_notes = len(reader.notes)
        values = np.asarray(reader.infer(name, cells, "number")[1])
        present = values[~np.isnan(values)]
        if task or not _are_classes(present):
            return _standardise(name, values, present)
        del reader.notes[known_notes:]
    classes = _classes(cells, numeric, from_text)
    _check_classes(name, classes, task, len(cells))
    if alike := categories.near_duplicates([spell(value) for value in classes]):
        reader.notes.append(f"The label {name!r} has {listing(alike)} as separate classes.")
    binary = len(classes) == 2 and task != "multiclass"
    target = Target(name, "binary" if binary else "multiclass", classes)
    return target, encode_labels(target, cells, reader)


def encode_labels(target: Target, cells: Cells, reader: ColumnReader) -> np.ndarray:
    """Class indices or standardised values, with NaN where a row has no label."""
    if target.task == "regression":
        column = Column(target.name, "number", unit=numbers.shared_unit(cells))
        return np.asarray(reader.read(column, cells)) / target.scale - target.mean / target.scale
    known = categories.categories(Cells(np.array(target.classes, object)), {"NA": "NA"})
    indices: dict[str, float] = {word: index for index, word in enumerate(known)}
    loose = {categories.as_pandas_reads(word): index for word, index in indices.items()}
    if len(loose) < len(indices):
        loose = {}
    loose[""] = np.nan
    words = categories.categories(cells, {"NA": "NA"} if "NA" in indices else {})
    found = [indices.get(w, loose.get(categories.as_pandas_reads(w), -1)) for w in words]
    encoded = np.array(found, np.float32)
    unseen = {words[i]: i for i in np.flatnonzero(encoded == -1) if words[i].lower() not in GAPS}
    if unseen:
        raise InputError(
            f"The label {target.name!r} must be one of the classes seen in training: "
            f"{listing(target.classes)}. Received: {listing(unseen)}"
        )
    return cells.spread(np.where(encoded == -1, np.nan, encoded))


def merge_one_hot(labels: dict[str, Cells]) -> dict[str, Cells]:
    """One column of class numbers, if the labels are several with a single 1 in each row."""
    columns = [cells.typed_numbers for cells in labels.values() if cells.typed_numbers is not None]
    if len(columns) == len(labels) > 1:
        matrix = np.stack(columns, axis=1)
        if np.isin(matrix, (0, 1)).all() and (matrix.sum(axis=1) == 1).all():
            return {"label": Cells(matrix.argmax(axis=1), "category")}
    return labels


def _holds_numbers(name: str, cells: Cells, reader: ColumnReader) -> bool:
    if not numbers.could_be_numbers(cells) or numbers.are_codes(cells):
        return False
    mark, unit = reader.marks.of(name, cells), numbers.shared_unit(cells)
    values, strays = numbers.read_numbers(cells, mark, unit)
    present = np.asarray(values)[~np.isnan(values)]
    return len(present) > 0 and are_few(strays, present)


def _are_classes(values: np.ndarray) -> bool:
    """Two values, a handful of integers, or evenly used integer codes; not counts or prices."""
    counts = pd.Series(values).value_counts(sort=False)
    distinct, size = counts.index.to_numpy(), len(counts)
    if size <= 2:
        return True
    if (distinct != np.rint(distinct)).any() or len(values) < 2 * size:
        return False
    even = counts.mean() >= 5 and counts.std() < 0.5 * counts.mean()
    numbered = distinct.min() in (0, 1) and np.ptp(distinct) == size - 1 and size <= 1000
    return size <= _HANDFUL or (even and (numbered or size <= 3 * _HANDFUL))


def _standardise(name: str, values: np.ndarray, present: np.ndarray) -> tuple[Target, np.ndarray]:
    if not len(present) or present.min() == present.max():
        raise InputError(
            f"The label {name!r} must have at least two different values. "
            f"Received: {listing(present[:1].tolist()) or 'none'}"
        )
    # Squares of very large or small values overflow. A power of two divides exactly.
    size = np.ldexp(1.0, np.frexp(np.abs(present).max())[1] - 1)
    mean, scale = float((present / size).mean() * size), float((present / size).std() * size)
    scale = scale or float(size)
    return Target(name, "regression", mean=mean, scale=scale), values / scale - mean / scale


def _classes(cells: Cells, numeric: bool, from_text: bool) -> tuple[Any, ...]:
    """The distinct labels in order, all of one type: bool, int, float or str."""
    found: dict[str, Any] = {}
    words = categories.categories(cells, categories.kept_markers(cells))
    for word, value in zip(words, cells.originals, strict=True):
        if word and not (numeric and word.lower() in GAPS):
            is_numpy = isinstance(value, (np.integer, np.floating, np.bool_))
            found.setdefault(word, value.item() if is_numpy else value)
    values = list(found.values())
    if {type(value) for value in values} in ({bool}, {int}, {float}, {int, float}):
        return tuple(sorted(values))
    spelled = sorted(spell(value) for value in values)
    if from_text and spelled == ["False", "True"]:
        return False, True
    for number in (int, float) if from_text else ():
        with contextlib.suppress(ValueError):
            if all(word in (str(number(word)), f"{number(word):.0f}") for word in spelled):
                return tuple(sorted(map(number, spelled)))
    with contextlib.suppress(ValueError):
        return tuple(sorted(spelled, key=float))
    return tuple(spelled)


def _check_classes(name: str, classes: tuple[Any, ...], task: str | None, rows: int) -> None:
    count = len(classes)
    if count < 2:
        rule = "must have at least two classes"
    elif task in ("binary", "multilabel") and count > 2:
        rule = f"must have exactly two classes for the task {task}"
    elif count > limits.MAX_CLASSES:
        rule = f"may have at most {limits.MAX_CLASSES:,} classes"
    elif count > 20 and count > 0.9 * rows:
        rule = "must be a number or have classes that repeat"
    else:
        return
    received = {0: "no label in any row", 1: "only one class, "}.get(count, f"{count:,} classes: ")
    raise InputError(f"The label {name!r} {rule}. Received: {received}{listing(classes, 5)}")
