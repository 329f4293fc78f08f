"""What each command does. Results go to stdout."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from absl.flags import FlagValues

from adanet_keras.cli.flags import READING_FLAGS, SEARCH_FLAGS, given
from adanet_keras.cli.startup import import_tensorflow
from adanet_keras.config import Config
from adanet_keras.errors import InputError
from adanet_keras.reporting.text import result_text, summary_text
from adanet_keras.search.run import Run

if TYPE_CHECKING:
    from adanet_keras.estimator import Estimator

# A command may overrun its limit by 5 s. Imports get this much of that, and the rest of their
# time comes out of the limit.
_FREE_IMPORT_SECONDS = 3.0


@dataclass(frozen=True)
class Command:
    """A function, whose docstring is its help, and the flags that it takes."""

    act: Callable[[FlagValues], None]
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


def train(flags: FlagValues) -> None:
    """Search for an ensemble, or resume the search in --model_dir."""
    started, config = time.monotonic(), Config(**given(flags, SEARCH_FLAGS))
    estimator = _estimator_class()(flags.model_dir, config=config)
    limit = config.time_limit
    if limit is not None:
        limit = max(1e-3, limit - max(0, time.monotonic() - started - _FREE_IMPORT_SECONDS))
    estimator.train(flags.data, flags.label, validation=flags.validation, time_limit=limit)
    print(result_text(estimator.run))


def evaluate(flags: FlagValues) -> None:
    """Print the scores on labelled data as one JSON object."""
    print(json.dumps(_load(flags).evaluate(flags.data, flags.label)))


def predict(flags: FlagValues) -> None:
    """Write a CSV row of predictions for each row of the data."""
    from adanet_keras.data.writing import write_predictions

    output = Path(flags.output).expanduser()
    if output.is_file() and output.resolve() == Path(flags.data).expanduser().resolve():
        raise InputError(f"--output must not be the --data file. Received: {flags.output}")
    write_predictions(_load(flags).predict_frames(flags.data), output)


def summary(flags: FlagValues) -> None:
    """Print the members and the leaderboard of all candidates."""
    run = _run(flags)
    print(json.dumps(run.summary()) if flags.json else summary_text(run))


def _run(flags: FlagValues) -> Run:
    return Run.read_trained(Path(flags.model_dir).expanduser())


def _load(flags: FlagValues) -> "Estimator":
    _run(flags)  # A wrong directory is reported before the wait for TensorFlow.
    return _estimator_class().load(flags.model_dir, **given(flags, READING_FLAGS))


def _estimator_class() -> type["Estimator"]:
    import_tensorflow()
    from adanet_keras.estimator import Estimator

    return Estimator


COMMANDS = {
    "train": Command(train, ("data", "model_dir"), ("label", "validation", *SEARCH_FLAGS)),
    "evaluate": Command(evaluate, ("model_dir", "data"), ("label", *READING_FLAGS)),
    "predict": Command(predict, ("model_dir", "data", "output"), READING_FLAGS),
    "summary": Command(summary, ("model_dir",), ("json",)),
}
