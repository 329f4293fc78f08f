"""TensorBoard logs: one run for the ensemble, by iteration, and one for each candidate, by step."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import tensorflow as tf

from adanet_keras.records import IterationReport
from adanet_keras.reporting.text import iteration_text, members_text, weight_size
from adanet_keras.search.events import Listener
from adanet_keras.training.candidate import Candidate


class Board(Listener):
    def __init__(self, model_dir: Path) -> None:
        self._root = model_dir / "logs"
        self._weighted: list[str] = []

    def committed(self, iteration: IterationReport, candidates: Sequence[Candidate]) -> None:
        # The iteration is already stored. A full disk is reported by the next commit.
        with suppress(tf.errors.OpError):
            self._write_ensemble(iteration)
            for candidate in candidates:
                self._write_candidate(candidate)

    def _write_ensemble(self, iteration: IterationReport) -> None:
        weights = {member.name: weight_size(member) for member in iteration.members}
        scalars = {
            "ensemble/objective": iteration.objective,
            "ensemble/loss": iteration.loss,
            "ensemble/penalty": iteration.penalty,
            "ensemble/members": len(iteration.members),
            "ensemble/parameters": iteration.parameters,
            **{f"validation/{name}": value for name, value in iteration.metrics.items()},
            **{f"weight/{name}": weights.get(name, 0) for name in (*self._weighted, *weights)},
        }
        self._weighted = list(weights)
        with self._writing("ensemble", iteration.number):
            for tag, value in scalars.items():
                tf.summary.scalar(tag, value)
            tf.summary.text("architecture", _verbatim(members_text(iteration.members)))
            tf.summary.text("decision", _verbatim(iteration_text(iteration)))

    def _write_candidate(self, candidate: Candidate) -> None:
        """Writes the mean of the folds' curves, as far as they all go."""
        fits = list(candidate.fits.values())
        with self._writing(f"candidates/{candidate.name}", 0):
            for points in zip(*(fit.curve for fit in fits), strict=False):
                rows = [(p.step, p.training_loss, p.held_out_loss) for p in points]
                step, training, held_out = np.mean(rows, axis=0)
                tf.summary.scalar("learning_curve/training_loss", training, round(step))
                tf.summary.scalar("learning_curve/validation_loss", held_out, round(step))
            if fits:
                candidate.builder.write_summaries(fits[0].model)

    @contextmanager
    def _writing(self, run: str, step: int) -> Iterator[None]:
        writer = tf.summary.create_file_writer(str(self._root / run))
        with writer.as_default(step):
            yield
        writer.close()


def _verbatim(text: str) -> str:
    """Makes a Markdown code block, in which nothing is markup."""
    return textwrap.indent(text, "    ")
