"""Writes an export, and keeps it only if its own runtime agrees with the estimator."""

import importlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from adanet_keras.data.examples import Examples
from adanet_keras.ensemble.ensemble import Ensemble
from adanet_keras.ensemble.export import check_request, description_path
from adanet_keras.ensemble.export.models import core_model, prefixes, whole_model
from adanet_keras.ensemble.export.probes import probe_rows
from adanet_keras.ensemble.lowering import lowered
from adanet_keras.ensemble.predictor import Predictor
from adanet_keras.ensemble.publishing import staged
from adanet_keras.errors import InputError

# One row, then seven.
_BATCHES = (slice(0, 1), slice(1, 8))
# Runtimes sum float32 in different orders, which costs about 1e-6. A wrong op costs far more.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Export:
    """An export that ran in its own runtime.

    Attributes:
        files: What was written.
        inputs, outputs: The names that the model takes and gives.
        difference: The most that it differed from the estimator, in a probability or in standard
            deviations of the label.
        needs: The modules to import before loading it, besides the runtime.
    """

    files: tuple[Path, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    difference: float
    needs: tuple[str, ...]


def export(
    ensemble: Ensemble,
    predictor: Predictor,
    path: Path,
    name: str,
    member_logits: bool,
    overwrite: bool,
) -> Export:
    """Exports in the named format. `predictor` gives the predictions to match."""
    chosen = check_request(path, name, overwrite)
    module = importlib.import_module(f"{__package__}.{name}")
    build = core_model if chosen.core else whole_model
    model = build(lowered(ensemble) if chosen.traced else ensemble, member_logits)
    rows = probe_rows(ensemble.encoder, _BATCHES[-1].stop)
    arrays = ensemble.encoder.encode(rows.features) if chosen.core else rows.features
    with staged(path) as draft:
        try:
            module.write(model, draft)
            outputs = _run(module.load(draft), {key: arrays[key] for key in model.input})
        except OSError:
            raise
        except Exception as error:  # Each converter and runtime has exceptions of its own.
            raise InputError(
                f"Every layer of the members must be one that {name} can hold and run. "
                f"Received: {type(error).__name__}: {str(error)[-600:]}"
            ) from error
        difference = _difference(ensemble, predictor, rows, outputs)
        if not difference <= _TOLERANCE:
            raise InputError(
                f"The {name} export must agree with the estimator to {_TOLERANCE:g}, so none was "
                f"written. Received: a difference of {difference:.3g}"
            )
        if chosen.core:
            description_path(draft).write_text(json.dumps(_description(ensemble, model)))
    files = (path, description_path(path)) if chosen.core else (path,)
    needs = () if chosen.traced else tuple(sorted(_modules(model)))
    return Export(files, tuple(model.input), tuple(outputs), difference, needs)


def _run(
    function: Callable[[dict[str, Any]], Mapping[str, Any]], arrays: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    parts = [function({key: each[rows] for key, each in arrays.items()}) for rows in _BATCHES]
    return {key: np.concatenate([part[key] for part in parts]) for key in sorted(parts[0])}


def _difference(
    ensemble: Ensemble, predictor: Predictor, rows: Examples, outputs: Mapping[str, np.ndarray]
) -> float:
    targets, differences = ensemble.encoder.schema.targets, []
    for prefix, target, wanted in zip(
        prefixes(targets), targets, predictor.outputs(rows), strict=True
    ):
        labels = outputs.get(f"{prefix}prediction")
        if target.classes:
            found = outputs[f"{prefix}probabilities"]
            meant = target.decode(found.argmax(axis=1)).tolist()
            spelled = [each.encode() if isinstance(each, str) else each for each in meant]
            if labels is not None and labels.tolist() != spelled:
                return np.inf
        else:
            found = target.decode(outputs[f"{prefix}standardized"]) if labels is None else labels
        differences.append(np.abs(found.reshape(wanted.shape) - wanted).max() / target.scale)
    return float(np.max(differences))


def _description(ensemble: Ensemble, core: keras.Model) -> dict[str, Any]:
    """What another program needs to feed the core and to read its outputs."""
    inputs = {key: {"shape": t.shape[1:], "dtype": t.dtype} for key, t in core.input.items()}
    return {"inputs": inputs, "outputs": sorted(core.output), **ensemble.encoder.to_json()}


def _modules(layer: keras.Layer) -> set[str]:
    """The modules outside Keras that define a layer and those inside it."""
    inner = map(_modules, layer.layers if isinstance(layer, keras.Model) else ())
    modules = {type(layer).__module__}.union(*inner)
    return {module for module in modules if not module.startswith("keras.")}
