"""A run's records as plain-text tables. This needs no TensorFlow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adanet_keras.data.schema import Schema
from adanet_keras.records import IterationReport, MemberReport
from adanet_keras.search.run import Run

LEADERBOARD = ("candidate", "validation loss", "F", "parameters", "steps", "seconds", "")


def iteration_text(iteration: IterationReport) -> str:
    """Each candidate's loss, penalty and F, and why one was kept or none was."""
    rows = [
        (c.name, c.steps, c.loss, c.penalty, c.objective, c.dropped or "")
        for c in iteration.candidates
    ]
    lines = [
        f"Iteration {iteration.number} ({iteration.seconds:.1f} s)",
        *_table(("candidate", "steps", "loss", "penalty", "F", ""), rows),
        f"  Kept {' and '.join(iteration.kept) or 'none'}: {iteration.reason}.",
    ]
    if not iteration.converged:
        lines.append("  The solver did not converge, so these weights may not be the best.")
    return "\n".join(lines)


def members_text(members: Sequence[MemberReport]) -> str:
    """The architecture: each member's weight, size and layers."""
    rows = [(m.name, weight_size(m), m.complexity, m.parameters) for m in members]
    header, *lines = _table(("member", "weight", "complexity", "parameters"), rows)
    described = (
        (line, *(f"      {', '.join(m.layers[i : i + 2])}" for i in range(0, len(m.layers), 2)))
        for line, m in zip(lines, members, strict=True)
    )
    return "\n".join([header, *(line for each in described for line in each)])


def result_text(run: Run) -> str:
    """The size of the ensemble and its validation scores."""
    last = run.iterations[-1]
    scores = ", ".join(f"{_printable(name)} {value:.5g}" for name, value in last.metrics.items())
    return (
        f"{len(last.members)} member(s) with {last.parameters:,} parameters, after "
        f"{last.number} iteration(s) and {run.seconds:.1f} s. F = {last.objective:.6g}.\n"
        f"Validation scores (they steered the search, so they flatter it): {scores}"
    )


def leaderboard(run: Run) -> list[tuple[Any, ...]]:
    """Every candidate as a row under `LEADERBOARD`, ranked by its own validation loss."""
    members = {member.name for member in run.members}
    rows = [
        (
            c.name,
            float(np.mean(c.fold_losses)) if c.fold_losses else None,
            c.objective,
            c.parameters,
            c.steps,
            round(c.seconds, 1),
            "member" if c.name in members else c.dropped or "no weight",
        )
        for iteration in run.iterations
        for c in iteration.candidates
    ]
    return sorted(rows, key=lambda row: np.inf if row[1] is None else row[1])


def summary_text(run: Run) -> str:
    """The data, the ensemble and the leaderboard."""
    parts = (
        "\n".join(Schema.from_json(run.schema).describe()),
        result_text(run),
        f"Members\n{members_text(run.members)}",
        "\n".join(["Leaderboard", *_table(LEADERBOARD, leaderboard(run))]),
    )
    return "\n\n".join(parts)


def weight_size(member: MemberReport) -> float:
    """A scalar weight itself; of a vector or a matrix, the sum of the magnitudes."""
    weight = np.asarray(member.weight)
    return float(np.abs(weight).sum() if weight.ndim else weight)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = ["<" if index == 0 or not name else ">" for index, name in enumerate(header)]
    formats = [f"{align}{width}" for align, width in zip(aligns, widths, strict=True)]
    return [("  " + "  ".join(map(format, row, formats))).rstrip() for row in cells]


def cell(value: Any) -> str:
    """A value as a table shows it."""
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
