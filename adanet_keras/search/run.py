"""A run's record, `run.json`. Reading it needs no TensorFlow."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from adanet_keras.errors import InputError
from adanet_keras.records import IterationReport, MemberReport

FORMAT = 1
RECORD = "run.json"


@dataclass(frozen=True)
class Run:
    """Everything about a run but its arrays.

    Attributes:
        data: A hash of the training data.
        settings: What else a resumed run must share.
        reading: The options with which the data was read.
        schema: How each column was read.
        seconds: The time spent so far, over all resumptions.
        files: The SHA-256 of each of the run's other files, by its relative path.
    """

    data: str
    settings: dict[str, Any]
    reading: dict[str, Any]
    schema: dict[str, Any]
    rows: int
    folds: int
    seconds: float = 0.0
    iterations: tuple[IterationReport, ...] = ()
    files: dict[str, str] = field(default_factory=dict)

    @property
    def members(self) -> tuple[MemberReport, ...]:
        return self.iterations[-1].members if self.iterations else ()

    def summary(self) -> dict[str, Any]:
        """Returns the ensemble and the search that found it, as JSON values."""
        last = self.iterations[-1]
        summary = {
            "labels": self.schema["targets"],
            "rows": self.rows,
            "folds": self.folds,
            "seconds": self.seconds,
            "objective": last.objective,
            "validation": last.metrics,
            "parameters": last.parameters,
            "bias": last.bias,
            "members": [asdict(member) for member in last.members],
            "iterations": [asdict(iteration) for iteration in self.iterations],
        }
        return json.loads(json.dumps(summary))

    def to_text(self) -> str:
        return json.dumps({"adanet_keras_format": FORMAT} | asdict(self))

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Reads a run, whether or not it has finished an iteration."""
        path = directory / RECORD
        if not path.is_file():
            raise InputError(f"model_dir must hold a trained run. Received: no {path}")
        try:
            stored = json.loads(path.read_bytes())
            version = stored.pop("adanet_keras_format")
            if version <= FORMAT:
                iterations = tuple(map(IterationReport.from_json, stored["iterations"]))
                return cls(**stored | {"iterations": iterations})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(path, repr(error)) from error
        raise InputError(
            f"This version reads runs up to format {FORMAT}; upgrade adanet-keras. "
            f"Received: the newer format {version} in {path}"
        )

    @classmethod
    def read_trained(cls, directory: Path) -> Self:
        run = cls.read(directory)
        if not run.iterations:
            raise InputError(
                "model_dir must hold a trained run; run the training command again to finish it. "
                f"Received: {directory}, which has no finished iteration"
            )
        return run


def damaged(path: Path, reason: str) -> InputError:
    return InputError(f"The run is damaged, or is not an adanet-keras run: {path} ({reason})")
