"""What a candidate is: a function to a Keras model, and a recipe for training it."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from adanet_keras.data.folds import Fold
from adanet_keras.errors import InputError
from adanet_keras.subnetworks.sample import Sample, run

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


@dataclass(frozen=True)
class Recipe:
    """How a candidate is trained. The rate warms up, holds, and falls linearly to zero.

    Attributes:
        epochs: Passes over the training rows. With 0, the model is used as it was built.
        steps: Steps a fold, in place of `epochs`.
        hold: The share of training after which the rate starts to fall.
        weight_decay: Decoupled decay of the kernels and embeddings.
        lazy: Whether Adamax updates only the embedding rows that a batch touches.
        optimizer: Makes an optimizer to use in place of Adamax, at that optimizer's own rate.
        checkpoints: How often the held-out loss is measured. The best weights are kept.
        patience: Stop after this many checkpoints without a new best.
        bagging: Train on a bootstrap sample of this share of the rows.
        residual: Train on the loss of the fixed ensemble's logits plus the candidate's.
        distillation: The share of the loss that follows the ensemble's predictions, not the labels.
        screen: Give up after one fold if the candidate does not help the ensemble there.
        seconds: The longest that a fold's steps may take. If need be there are fewer of them.
    """

    epochs: float = 20
    steps: int | None = None
    batch_size: int = 128
    learning_rate: float = 0.01
    hold: float = 0.0
    beta_2: float = 0.99
    weight_decay: float = 0.0
    lazy: bool = False
    optimizer: Callable[[], keras.optimizers.Optimizer] | None = None
    checkpoints: int = 12
    patience: int | None = None
    bagging: float | None = None
    residual: bool = False
    distillation: float = 0.0
    screen: bool = False
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name in (
            "batch_size",
            "learning_rate",
            "checkpoints",
            "patience",
            "bagging",
            "seconds",
        ):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"`{name}` must be above 0. Received: {value}")
        for name in ("epochs", "steps", "weight_decay"):
            if (value := getattr(self, name)) is not None and not value >= 0:
                raise InputError(f"`{name}` must be at least 0. Received: {value}")
        for name in ("hold", "distillation"):
            if not 0 <= (value := getattr(self, name)) < 1:
                raise InputError(f"`{name}` must be at least 0 and below 1. Received: {value}")

    def steps_for(self, rows: int) -> int:
        if self.steps is not None:
            return self.steps
        return math.ceil(self.epochs * max(1.0, rows / self.batch_size))


class BuildContext:
    """What a builder may know about the fold that it builds a model for.

    Attributes:
        members: The names of the ensemble's members, oldest first.
        deadline: When this fold should be done, on the `time.monotonic` clock.
    """

    def __init__(self, sample: Sample, fold: Fold, seed: int, deadline: float = math.inf) -> None:
        self.sample, self.fold, self.deadline = sample, fold, deadline
        self.head, self.encoder = sample.head, sample.encoder
        self.members = list(sample.members)
        self.random = np.random.default_rng(seed)
        self._inputs: dict[str, keras.KerasTensor] = {}

    def input(self, feature: str) -> keras.KerasTensor:
        """Returns the Input that receives an encoder's feature or a member's layer."""
        if feature not in self._inputs:
            values = self.sample.feature(feature)
            self._inputs[feature] = keras.Input(values.shape[1:], dtype=values.dtype, name=feature)
        return self._inputs[feature]

    def hidden(self, member: str, layer: int) -> keras.KerasTensor:
        """Returns the Input that receives a frozen member's hidden layer, counted from 0."""
        return self.input(self.sample.members[member].hidden[layer])

    def values(self, feature: str) -> np.ndarray:
        """Returns a feature's values on this fold's training rows."""
        return self.sample.feature(feature)[self.fold.train]

    @property
    def labels(self) -> np.ndarray:
        """The labels of this fold's training rows."""
        return self.sample.labels[self.fold.train]

    @property
    def prior(self) -> np.ndarray:
        """The best constant logits for this fold's training rows: a good output bias."""
        return self.head.prior(self.labels, self.sample.weights_of(self.fold.train))

    def model(self, logits: keras.KerasTensor, hidden: Sequence[Any] = ()) -> keras.Model:
        """Returns the model from the Inputs asked for so far to its logits and hidden layers."""
        return keras.Model(list(self._inputs.values()), [logits, *hidden])


class Builder(ABC):
    """Describes one candidate. A subclass defines `name` and `build`.

    Attributes:
        builds_in_turn: Whether folds are built one at a time, each with Keras' random seeds set.
            A `build` that is long, and draws only from `context.random`, may set it to False.
        shares_graph: Whether folds that train at the same time may run one graph, which spares
            each a trace. Its ops must be safe in threads, which oneDNN's batch norm is not.
    """

    builds_in_turn: ClassVar[bool] = True
    shares_graph: ClassVar[bool] = False

    @property
    @abstractmethod
    def name(self) -> str:
        """A short description, such as `mlp_2x64`."""

    @property
    def recipe(self) -> Recipe:
        return Recipe()

    @abstractmethod
    def build(self, context: BuildContext) -> keras.Model:
        """Returns a fresh model, from `context.model`.

        It is called once a fold. One traced graph trains every fold, so what differs between
        folds must be in the model's weights, trainable or not.
        """

    def loss(self, sample: Sample) -> Loss:
        """Returns each row's loss in training. Checkpoints and F always use the head's."""
        return sample.head.loss

    def predict(self, model: keras.Model, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """Returns the logits of a model that was built ready-trained."""
        return run(model, inputs)[0]

    def merge(self, models: Sequence[keras.Model], context: BuildContext) -> keras.Model:
        """Returns the member that the folds' models make: the mean of their logits."""
        first = models[0]
        if all(model is first for model in models):
            return first
        inputs = [context.input(tensor.name) for tensor in first.inputs]
        outputs = []
        for index, model in enumerate(models):
            model.name = f"fold_{index}"
            outputs.append(keras.tree.flatten(model(inputs)))
        logits, *hidden = zip(*outputs, strict=True)
        layers = [keras.ops.concatenate(list(each), axis=-1) for each in hidden]
        return context.model(keras.layers.Average()(list(logits)), layers)

    def depth(self, model: keras.Model) -> float:
        """Returns the number of hidden layers in one fold's model."""
        kernels = [weight for weight in model.weights if weight.name == "kernel"]
        return max(0, len(kernels) - 1)

    def cost(self) -> float:
        """Returns the work of one fold, in any unit that this iteration's builders share.

        When time runs short, it is divided in proportion.
        """
        return 1.0

    def graph_key(self) -> Hashable | None:
        """Lets builders with equal keys train on one trace, even in different iterations.

        Their models must read only the encoder's features and differ only in their weights. Their
        recipes may differ in length, rate and the size of a weight decay above 0.
        """
        return None

    def settings(self) -> dict[str, Any]:
        """Describes this builder in JSON, for its report. By default, a dataclass's fields."""
        if not dataclasses.is_dataclass(self):
            return {}
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {k: v for k, v in values.items() if isinstance(v, str | int | float | None)}

    def write_summaries(self, model: keras.Model) -> None:  # noqa: B027
        """Writes with `tf.summary` into this candidate's TensorBoard run, after training."""
