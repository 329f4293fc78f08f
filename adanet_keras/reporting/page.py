"""A run as HTML: the report, and the card that a notebook shows. This needs no TensorFlow."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from adanet_keras.data.schema import Schema, Target
from adanet_keras.ensemble.publishing import staged
from adanet_keras.reporting.assessment import Assessment
from adanet_keras.reporting.drawing import draw_architecture
from adanet_keras.reporting.text import LEADERBOARD, cell, leaderboard, weight_size
from adanet_keras.search.run import Run

_MOST_CLASSES = 26
_MOST_LABELS = 12


@dataclass(frozen=True)
class _Errors:
    """One label's chart and, if it has classes, the rows by actual and predicted class."""

    target: Target
    chart: bytes
    classes: tuple[Any, ...] = ()
    confusion: tuple[list[int], ...] = ()


def write_report(path: Path, run: Run, assessment: Assessment | None = None) -> None:
    """Writes one file that loads nothing and runs no script."""
    from adanet_keras.reporting.charts import growth  # Matplotlib is slow to import.

    changes = [each for each in run.iterations if each.kept or each is run.iterations[0]]
    weights = [{m.name: weight_size(m) for m in each.members} for each in changes]
    page = _render(
        "report.html",
        run,
        growth=growth(run.iterations),
        changes=changes,
        weights={n: [each.get(n) for each in weights] for names in weights for n in names},
        heaviest=max((abs(w) for each in weights for w in each.values()), default=0) or 1,
        header=LEADERBOARD,
        leaderboard=leaderboard(run),
        assessment=assessment,
        errors=_errors(Schema.from_json(run.schema), assessment) if assessment else [],
        seen=assessment and assessment.examples.fingerprint() == run.data,
    )
    with staged(path) as draft:
        draft.write_text(page, "utf-8")


def card_html(run: Run) -> str:
    return _render("card.html", run)


def _render(template: str, run: Run, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"cell": cell, "base64": lambda data: base64.b64encode(data).decode()}
    return environment.get_template(template).render(
        run=run,
        last=run.iterations[-1],
        schema=Schema.from_json(run.schema),
        architecture=draw_architecture(run.members),
        **values,
    )


def _errors(schema: Schema, assessment: Assessment) -> list[_Errors]:
    from adanet_keras.reporting.charts import calibration, residuals

    examples, errors = assessment.examples, []
    assert examples.labels is not None
    weights = np.ones(len(examples)) if examples.weights is None else examples.weights
    for target, labels, output in zip(
        schema.targets[:_MOST_LABELS], examples.labels.T, assessment.outputs, strict=False
    ):
        if not target.classes:
            errors.append(_Errors(target, residuals(output[:, 0], target.decode(labels))))
            continue
        actual, predicted = labels.astype(int), output.argmax(axis=1)
        counts = np.bincount(actual, minlength=len(target.classes))
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])
        rows = (np.bincount(predicted[actual == i], minlength=len(counts))[shown] for i in shown)
        classes = tuple(target.classes[index] for index in shown)
        chart = calibration(output, actual, weights)
        errors.append(_Errors(target, chart, classes, tuple(row.tolist() for row in rows)))
    return errors
