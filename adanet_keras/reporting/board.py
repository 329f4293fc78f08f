"""TensorBoard logs: one run for the ensemble, by iteration, and one for each candidate, by step."""

import textwrap
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.custom_scalar import summary as custom_scalars
from tensorboard.plugins.hparams import api as hparams

from adanet_keras.data.examples import TrainingData
from adanet_keras.records import CandidateReport, IterationReport
from adanet_keras.reporting.drawing import draw_architecture
from adanet_keras.reporting.text import iteration_text, members_text, weight_size
from adanet_keras.search.events import Listener
from adanet_keras.search.run import Run
from adanet_keras.training.candidate import Candidate

_FLATTERING = "On the validation rows. They steer the search, so they flatter it."
# The charts of the Custom Scalars tab, and the tags that each shows.
_GROWTH = {
    "F and its loss term, by iteration": "^ensemble/(objective|loss)$",
    "Each member's weight": "^weight/",
    "Members": "^ensemble/members$",
    "Parameters": "^ensemble/parameters$",
}


class Board(Listener):
    """Writes nothing before the first commit, so a run that fails by then leaves no directory."""

    def __init__(self, model_dir: Path) -> None:
        self._root = model_dir / "logs"
        self._writer: tf.summary.SummaryWriter | None = None
        self._data: list[str] = []
        self._weighted: list[str] = []
        self._undrawn: IterationReport | None = None

    def started(self, run: Run, data: TrainingData) -> None:
        self._data = [] if run.iterations else data.schema.describe()
        self._weighted = [member.name for member in run.members]

    def committed(self, iteration: IterationReport, candidates: Sequence[Candidate]) -> None:
        # The iteration is already stored. A full disk is reported by the next commit.
        with suppress(tf.errors.OpError):
            self._writer = self._writer or self._open("ensemble")
            with self._writer.as_default(iteration.number):
                self._write_ensemble(iteration)
            for candidate, report in zip(candidates, iteration.candidates, strict=True):
                with closing(self._open(report.name)) as run, run.as_default(0):
                    _write_candidate(candidate, report)

    def close(self) -> None:
        if self._writer is not None:
            with suppress(tf.errors.OpError), closing(self._writer), self._writer.as_default():
                self._write_architecture()

    def _open(self, run: str) -> tf.summary.SummaryWriter:
        return tf.summary.create_file_writer(str(self._root / run))

    def _write_ensemble(self, iteration: IterationReport) -> None:
        if self._data:
            tf.summary.experimental.write_raw_pb(_layout(), 0)
            tf.summary.text("data", _verbatim("\n".join(self._data)), 0)
            self._data = []
        weights = {member.name: weight_size(member) for member in iteration.members}
        scalars = {
            "ensemble/objective": iteration.objective,
            "ensemble/loss": iteration.loss,
            "ensemble/penalty": iteration.penalty,
            "ensemble/members": len(iteration.members),
            "ensemble/parameters": iteration.parameters,
            **{f"weight/{name}": weights.get(name, 0) for name in (*self._weighted, *weights)},
        }
        self._weighted = list(weights)
        for tag, value in scalars.items():
            tf.summary.scalar(tag, value)
        for name, value in iteration.metrics.items():
            tf.summary.scalar(f"validation/{name}", value, description=_FLATTERING)
        tf.summary.text("decision", _verbatim(iteration_text(iteration)))
        if iteration.kept or iteration.number == 1:
            tf.summary.text("architecture", _verbatim(members_text(iteration.members)))
            self._undrawn = iteration
        # Drawing at iterations 1, 2, 4, ... and at the end keeps a long run's logs small.
        if iteration.number.bit_count() == 1:
            self._write_architecture()
        tf.summary.flush()

    def _write_architecture(self) -> None:
        if self._undrawn is not None:
            pixels = tf.io.decode_png(draw_architecture(self._undrawn.members, layers=False))
            tf.summary.image("architecture_drawing", pixels[None], self._undrawn.number)
            self._undrawn = None


def _write_candidate(candidate: Candidate, report: CandidateReport) -> None:
    """Writes its settings and result, and the mean of its folds' curves as far as they all go."""
    fits = list(candidate.fits.values())
    for points in zip(*(fit.curve for fit in fits), strict=False):
        rows = [(p.step, p.training_loss, p.held_out_loss) for p in points]
        step, training, held_out = np.mean(rows, axis=0)
        tf.summary.scalar("learning_curve/training_loss", training, round(step))
        tf.summary.scalar("learning_curve/validation_loss", held_out, round(step))
    plain = {k: v for k, v in report.settings.items() if isinstance(v, str | int | float)}
    hparams.hparams(plain | {"parameters": report.parameters}, trial_id=report.name)
    if report.fold_losses:
        tf.summary.scalar("result/best_validation_loss", np.mean(report.fold_losses))
    if fits:
        candidate.builder.write_summaries(fits[0].model)


def _layout() -> bytes:
    charts = [
        layout_pb2.Chart(title=title, multiline=layout_pb2.MultilineChartContent(tag=[tags]))
        for title, tags in _GROWTH.items()
    ]
    layout = layout_pb2.Layout(category=[layout_pb2.Category(title="Growth", chart=charts)])
    return custom_scalars.pb(layout).SerializeToString()


def _verbatim(text: str) -> str:
    """Makes a Markdown code block, in which nothing is markup."""
    return textwrap.indent(text, "    ")
