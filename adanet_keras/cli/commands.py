"""What each command does. Results go to stdout."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from absl.flags import FlagValues

from adanet_keras.cli.flags import READING_FLAGS, SEARCH_FLAGS, given
from adanet_keras.cli.startup import import_tensorflow, stderr_shut
from adanet_keras.config import Config
from adanet_keras.ensemble.export import check_request
from adanet_keras.ensemble.publishing import check_vacant
from adanet_keras.errors import InputError
from adanet_keras.reporting.text import result_text, summary_text
from adanet_keras.search.run import Run

if TYPE_CHECKING:
    from adanet_keras.estimator import Estimator

# A command may overrun its limit by 5 s. Imports get this much of that, and the rest of their
# time comes out of the limit.
_FREE_IMPORT_SECONDS = 3.0
_DISTILLING_FLAGS = ("time_limit", "seed", "workers", "quiet")


@dataclass(frozen=True)
class Command:
    """A function, whose docstring is its help, and the flags that it takes."""

    act: Callable[[FlagValues], None]
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


def train(flags: FlagValues) -> None:
    """Search for an ensemble, or resume the search in --model_dir."""
    started, config = time.monotonic(), Config(**given(flags, SEARCH_FLAGS))
    estimator = _estimator_class(training=True)(flags.model_dir, config=config)
    limit = _after_imports(config.time_limit, started)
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


def export(flags: FlagValues) -> None:
    """Write the model in a format, and check it in that format's own runtime."""
    check_request(Path(flags.output).expanduser(), flags.format, flags.overwrite)
    estimator = _load(flags)
    with stderr_shut():
        done = estimator.export(
            flags.output, flags.format, member_logits=flags.member_logits, overwrite=flags.overwrite
        )
    print(f"Wrote {' and '.join(map(str, done.files))}, which gives {', '.join(done.outputs)}.")
    print(f"Reloaded, it agrees with the estimator to {done.difference:.1e} on 1 and 7 rows.")
    if done.needs:
        print(
            f"Not every layer is stock Keras, so import {' and '.join(done.needs)} to load it. "
            "The saved_model format needs only TensorFlow."
        )


def report(flags: FlagValues) -> None:
    """Write one HTML page on the search and, given --data, on the predictions."""
    output = Path(flags.output).expanduser()
    check_vacant(output, flags.overwrite)
    if flags.data:
        _load(flags).report(output, flags.data, flags.label, overwrite=flags.overwrite)
    else:
        from adanet_keras.reporting.page import write_report

        write_report(output, _run(flags))
    print(f"Wrote {output}.")


def distill(flags: FlagValues) -> None:
    """Train one small network to follow the ensemble, as a new run in --output."""
    started, config = time.monotonic(), Config(**given(flags, _DISTILLING_FLAGS))
    _run(flags)
    result = (
        _estimator_class(training=True)
        .load(flags.model_dir, config=config)
        .distill(
            flags.data,
            flags.output,
            flags.max_parameters,
            label=flags.label,
            validation=flags.validation,
            test=flags.test,
            time_limit=_after_imports(config.time_limit, started),
        )
    )
    print(json.dumps(result.summary()))


def _after_imports(limit: float | None, started: float) -> float | None:
    if limit is None:
        return None
    return max(1e-3, limit - max(0, time.monotonic() - started - _FREE_IMPORT_SECONDS))


def _run(flags: FlagValues) -> Run:
    return Run.read_trained(Path(flags.model_dir).expanduser())


def _load(flags: FlagValues) -> "Estimator":
    _run(flags)  # A wrong directory is reported before the wait for TensorFlow.
    return _estimator_class().load(flags.model_dir, **given(flags, READING_FLAGS))


def _estimator_class(training: bool = False) -> type["Estimator"]:
    import_tensorflow(one_thread_an_op=training)
    from adanet_keras.estimator import Estimator

    return Estimator


COMMANDS = {
    "train": Command(train, ("data", "model_dir"), ("label", "validation", *SEARCH_FLAGS)),
    "evaluate": Command(evaluate, ("model_dir", "data"), ("label", *READING_FLAGS)),
    "predict": Command(predict, ("model_dir", "data", "output"), READING_FLAGS),
    "summary": Command(summary, ("model_dir",), ("json",)),
    "export": Command(export, ("model_dir", "output"), ("format", "member_logits", "overwrite")),
    "report": Command(
        report, ("model_dir", "output"), ("data", "label", "overwrite", *READING_FLAGS)
    ),
    "distill": Command(
        distill,
        ("model_dir", "data", "output", "max_parameters"),
        ("label", "validation", "test", *_DISTILLING_FLAGS),
    ),
}
