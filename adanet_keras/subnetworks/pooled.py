"""One user's Keras model as a candidate."""

import functools
import inspect
import math
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import keras

from adanet_keras.errors import InputError
from adanet_keras.subnetworks import inputs
from adanet_keras.subnetworks.builder import BuildContext, Builder, Recipe
from adanet_keras.subnetworks.endings import as_logits, find_ending

_INNER = "pooled"
_USUAL = Recipe(batch_size=32)
_ROWS_TO_INSPECT = 32


@dataclass(frozen=True)
class Trainable:
    """A function that returns a Keras model, and how to feed and train that model.

    Attributes:
        function: A parameter whose name ends in "shape" gets the shape of one input row, and any
            other without a default gets the number of outputs.
        reads: The features for a model with several Inputs, in their order: "dense", "image",
            "tensor_0" and so on. By default it reads the data's only array, or else "dense".
        pixels: The value of a white pixel. By default 1, or 255 for a model with a Rescaling layer.
    """

    function: Callable[..., keras.Model]
    recipe: Recipe | None = None
    reads: Sequence[str] = ()
    pixels: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.function, keras.Layer) or not callable(self.function):
            raise InputError(
                "A pool takes a function that returns a model to train, or Trained(model) for one "
                f"to use as it is. Received: {self.function!r}"
            )


@dataclass(frozen=True)
class Trained:
    """A model that joins for prediction only. It reads and predicts values in their own units.

    Attributes:
        reads, pixels: As for `Trainable`, but only a Rescaling layer spares giving `pixels`.
    """

    model: keras.Model = field(repr=False)
    reads: Sequence[str] = ()
    pixels: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.model, keras.Model) and self.model.built):
            raise InputError(f"Trained takes a built Keras model. Received: {self.model!r}")


@dataclass(frozen=True)
class PooledModel(Builder):
    """Puts a copy of the user's model between the encoder's features and the head's logits.

    Attributes:
        ending: What the model puts out; see `find_ending`.
        outputs: The number of outputs to ask the function for, if not the head's.
    """

    entry: str
    source: Trainable | Trained
    ending: str = "logits"
    outputs: int | None = None

    @property
    def name(self) -> str:
        return self.entry

    @property
    def recipe(self) -> Recipe:
        return (
            Recipe(epochs=0) if isinstance(self.source, Trained) else self.source.recipe or _USUAL
        )

    def inspected(self, context: BuildContext) -> Self:
        """Finds the model's ending, and refuses a model that cannot become a member."""
        context = BuildContext(context.sample, context.fold, seed=0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are using a softmax")  # Handled below.
            probe = context.model(self._outputs(context)[0])
            rows = [context.sample.feature(each.name)[:_ROWS_TO_INSPECT] for each in probe.inputs]
            found = replace(self, ending=find_ending(probe, rows))
        given, wanted = probe.outputs[0].shape[1:], context.head.outputs
        is_binary = context.head.task == "binary"
        if found.ending == "softmax" and given == (1,):
            if is_binary and self.outputs is None:
                return replace(self, outputs=2).inspected(context)
            raise InputError(f"A softmax needs two outputs or more. Received: 1 from {self.entry}")
        if given != (wanted,) and not (is_binary and given == (2,)):
            raise InputError(
                f"A model must have {wanted} output(s) a row for these labels. "
                f"Received: the shape {given} from {self.entry}"
            )
        found._logits(probe.outputs[0], context)
        return found

    def build(self, context: BuildContext) -> keras.Model:
        outputs, *hidden = self._outputs(context)
        return context.model(self._logits(outputs, context), hidden)

    def depth(self, model: keras.Model) -> float:
        return super().depth(model.get_layer(_INNER))

    def _logits(self, outputs: Any, context: BuildContext) -> Any:
        trained = isinstance(self.source, Trained)
        return as_logits(outputs, self.ending, context.encoder.schema.targets, trained)

    def _outputs(self, context: BuildContext) -> list[Any]:
        """Returns the model's output, then its last hidden layer if it shows one."""
        arrays = inputs.arrays(context)
        alone = len(arrays) == len(context.encoder.schema.columns) == 1
        reads = self.source.reads or (arrays if alone else ["dense"])
        reads = [reads] if isinstance(reads, str) else reads
        model = self._model(context, reads[0])
        tensors = self._fitted([self._input(context, name, model) for name in reads], model)
        inner = [keras.Input(each.shape[1:], dtype=each.dtype) for each in tensors]
        if not model.built:
            model(inner if len(inner) > 1 else inner[0])
        model = self._copy(model)
        weights = {weight.name for weight in model.weights}
        if "embeddings" in weights and list(reads) == ["dense"]:
            raise InputError(
                f"An Embedding needs whole numbers, and a table is scaled; {inputs.AS_ONE_ARRAY}. "
                f"Received: a table for {self.entry}"
            )
        outputs = keras.Model(inner, _with_last_layer(model, inner), name=_INNER)(tensors)
        return [keras.ops.cast(each, "float32") for each in keras.tree.flatten(outputs)]

    def _model(self, context: BuildContext, feature: str) -> keras.Model:
        if isinstance(self.source, Trained):
            return self.source.model
        arguments = {}
        for name, parameter in inspect.signature(self.source.function).parameters.items():
            if parameter.default is parameter.empty and "VAR" not in parameter.kind.name:
                arguments[name] = self.outputs or context.head.outputs
                if name.endswith("shape"):
                    arguments[name] = self._input(context, feature, None).shape[1:]
        if sum(isinstance(value, int) for value in arguments.values()) > 1:
            raise InputError(
                "A model's function may require the number of outputs and an `input_shape`. "
                f"Received: {self.entry}({', '.join(arguments)})"
            )
        model = self.source.function(**arguments)
        if not isinstance(model, keras.Model):
            raise InputError(f"{self.entry} must return a Keras model. Received: {model!r}")
        return model

    def _input(self, context: BuildContext, feature: str, model: keras.Model | None) -> Any:
        trained = isinstance(self.source, Trained)
        if feature == "dense":
            return inputs.unscaled_input(context) if trained else inputs.dense_input(context)
        pixels = self.source.pixels or (255 if _rescales(model) else None)
        if trained and not pixels and context.input(feature).dtype == "uint8":
            raise InputError(
                "A trained image model needs the value of white that it was trained with: "
                f"Trained(model, pixels=1) or pixels=255. Received: none for {self.entry}"
            )
        return inputs.array_input(context, feature, pixels or 1)

    def _fitted(self, tensors: list[Any], model: keras.Model) -> list[Any]:
        """Reshapes inputs to the model's own Inputs, such as 28 × 28 × 1 to 784."""
        declared = [each.shape[1:] for each in getattr(model, "inputs", ())]
        if not declared:
            return tensors
        shapes, fitted = [each.shape[1:] for each in tensors], []
        for tensor, shape, wanted in zip(tensors, shapes, declared, strict=False):
            sizes = zip(wanted, shape, strict=False)
            if len(wanted) == len(shape) and all(a in (None, b) for a, b in sizes):
                fitted.append(tensor)
            elif len(wanted) != len(shape) and math.prod(a or 0 for a in wanted) == math.prod(
                shape
            ):
                fitted.append(keras.layers.Reshape(wanted)(tensor))
        if not len(fitted) == len(declared) == len(tensors):
            raise InputError(
                f"A model's Inputs must have the shapes {shapes} of the encoded data; leave the "
                f"Input out, take `input_shape`, or {inputs.AS_ONE_ARRAY}. "
                f"Received: {declared} in {self.entry}"
            )
        return fitted

    def _copy(self, model: keras.Model) -> keras.Model:
        """Saves and loads, as the run's directory will. No copy shares weights with another."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.keras"
            try:
                model.save(path)
                return keras.saving.load_model(path, compile=False, safe_mode=True)
            except (NotImplementedError, TypeError, ValueError) as error:
                raise InputError(
                    "A model must load again from a .keras file: use stock layers or keras.ops in "
                    "place of Lambda, and give your own classes `get_config` and "
                    "@keras.saving.register_keras_serializable(). "
                    f"Received: {self.entry} ({str(error)[-300:].strip()})"
                ) from error


def _rescales(layer: keras.Layer | None) -> bool:
    inside = getattr(layer, "layers", ())
    return isinstance(layer, keras.layers.Rescaling) or any(map(_rescales, inside))


def _with_last_layer(model: keras.Model, tensors: list[Any]) -> list[Any]:
    """Calls the model. Its last hidden layer is what its last Dense layer reads."""
    last: Any = next((layer for layer in reversed(model.layers) if layer.weights), None)
    shows = isinstance(last, keras.layers.Dense) and sum(bool(x.weights) for x in model.layers) > 1
    if isinstance(model, keras.Sequential):
        reached = functools.reduce(lambda xs, layer: [*xs, layer(xs[-1])], model.layers, tensors)
        outputs = [reached[-1], reached[model.layers.index(last)]] if shows else reached[-1:]
    elif not hasattr(model, "inputs"):
        outputs = [model(tensors if len(tensors) > 1 else tensors[0])]
    elif len(model.outputs) > 1:
        raise InputError(f"A model must have one output. Received: {len(model.outputs)}")
    else:
        tapped = keras.Model(model.inputs, [*model.outputs, *([last.input] if shows else [])])
        outputs = keras.tree.flatten(tapped(tensors))
    return outputs if len(outputs[-1].shape) == 2 else outputs[:1]
