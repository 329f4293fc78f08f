"""The training graph: many steps and one evaluation in a single call."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from adanet_keras.adamax import Adamax
from adanet_keras.subnetworks.builder import Builder
from adanet_keras.subnetworks.sample import Sample, rows_per_call


class Rows(NamedTuple):
    """Everything that a step gathers its batch from."""

    inputs: list[tf.Tensor]
    labels: tf.Tensor
    weights: tf.Tensor | None
    ensemble_logits: tf.Tensor | None


class Advance(NamedTuple):
    """Where a run of steps has got to."""

    training_loss: tf.Tensor  # Summed over the steps.
    held_out_loss: tf.Tensor
    held_out_logits: tf.Tensor
    variables: list[tf.Tensor]


class Loop:
    """A candidate's model and optimizer in a graph that is traced once and serves every fold."""

    def __init__(self, builder: Builder, model: keras.Model, sample: Sample, eager: bool) -> None:
        self.model, self._head, self._recipe = model, sample.head, builder.recipe
        self._training_loss = builder.loss(sample)
        inputs = [sample.feature(tensor.name) for tensor in model.inputs]
        self._rows_per_call = rows_per_call(inputs)
        reads_ensemble = sample.bias is not None and (
            self._recipe.residual or self._recipe.distillation > 0
        )
        arrays = Rows(
            inputs,
            sample.labels,
            sample.weights,
            sample.ensemble_logits if reads_ensemble else None,
        )
        self._rows = tf.nest.map_structure(lambda a: a if a is None else tf.constant(a), arrays)
        self._optimizer = self._make_optimizer()
        self._fresh_state = [variable.numpy() for variable in self._optimizer.variables]
        self._eager = eager
        self._graph: Any = None

    def load(self, model: keras.Model) -> None:
        """Starts again from another fold's fresh model."""
        assign(self.model.variables, model.variables)
        assign(self._optimizer.variables, self._fresh_state)

    def trace(self, batch_size: int) -> None:
        """Builds the graph and runs it once, so that the first real call takes no longer."""
        if self._graph is not None:
            return
        self._graph = self._advance
        if not self._eager:
            signature = [
                tf.TensorSpec([None, batch_size], tf.int32),
                tf.TensorSpec([None], tf.float32),
                tf.TensorSpec([None], tf.int32),
            ]
            function = tf.function(self._advance, input_signature=signature, autograph=False)
            self._graph = function.get_concrete_function()
        self.advance(np.zeros((0, batch_size)), np.zeros(0), np.zeros(1))

    def advance(self, batches: np.ndarray, rates: np.ndarray, held_out: np.ndarray) -> Advance:
        """Takes a step on each row of `batches`, then scores the `held_out` rows."""
        arguments = zip((batches, rates, held_out), ("int32", "float32", "int32"), strict=True)
        tensors = [tf.constant(np.asarray(values, dtype)) for values, dtype in arguments]
        return self._graph(*tensors)

    def _make_optimizer(self) -> keras.optimizers.Optimizer:
        recipe, variables = self._recipe, self.model.trainable_variables
        if recipe.optimizer is not None:
            optimizer = recipe.optimizer()
        else:
            decay = recipe.weight_decay or None
            optimizer = Adamax(beta_2=recipe.beta_2, weight_decay=decay, lazy=recipe.lazy)
            optimizer.exclude_from_weight_decay([v for v in variables if v.ndim < 2])
        optimizer.build(variables)
        return optimizer

    def _advance(self, batches: tf.Tensor, rates: tf.Tensor, held_out: tf.Tensor) -> Advance:
        count = tf.shape(batches)[0]
        _, total = tf.while_loop(
            lambda step, _: step < count,
            lambda step, total: (step + 1, total + self._step(batches[step], rates[step])),
            (tf.constant(0), tf.constant(0.0)),
            parallel_iterations=1,
        )
        logits = self._predict(held_out)
        loss = self._mean(self._head.loss(*self._scored(logits, held_out)), held_out)
        return Advance(total, loss, logits, [tf.convert_to_tensor(v) for v in self.model.variables])

    def _step(self, batch: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        variables = self.model.trainable_variables
        with tf.GradientTape() as tape:
            logits, labels = self._scored(self._logits(batch, training=True), batch)
            losses = self._training_loss(logits, labels)
            if self._recipe.distillation and self._rows.ensemble_logits is not None:
                # A loss's gradient is its prediction minus the label. Taking away the teacher's
                # gradient puts the teacher's prediction in the label's place, for any head.
                teacher = tf.gather(self._rows.ensemble_logits, batch)
                pull = self._head.derivatives(teacher, labels).gradient
                losses -= self._recipe.distillation * tf.reduce_sum(pull * (logits - teacher), 1)
            loss = self._mean(losses, batch)
            penalised = tf.add_n([loss, *self.model.losses]) if self.model.losses else loss
        if self._recipe.optimizer is None:
            self._optimizer.learning_rate = rate
        self._optimizer.apply(tape.gradient(penalised, variables), variables)
        return loss

    def _predict(self, rows: tf.Tensor) -> tf.Tensor:
        size = self._rows_per_call
        calls = (tf.size(rows) + size - 1) // size

        def call(index: tf.Tensor, parts: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            logits = self._logits(rows[index * size : (index + 1) * size], training=False)
            return index + 1, parts.write(index, logits)

        shape = [None, self._head.outputs]
        parts = tf.TensorArray(tf.float32, calls, infer_shape=False, element_shape=shape)
        start = tf.constant(0), parts
        return tf.while_loop(lambda i, _: i < calls, call, start, parallel_iterations=1)[1].concat()

    def _logits(self, rows: tf.Tensor, training: bool) -> tf.Tensor:
        inputs = [tf.gather(each, rows) for each in self._rows.inputs]
        return tf.cast(keras.tree.flatten(self.model(inputs, training=training))[0], tf.float32)

    def _scored(self, logits: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if self._recipe.residual and self._rows.ensemble_logits is not None:
            logits += tf.gather(self._rows.ensemble_logits, rows)
        return logits, tf.gather(self._rows.labels, rows)

    def _mean(self, losses: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        if self._rows.weights is not None:
            losses *= tf.gather(self._rows.weights, rows)
        return tf.reduce_mean(losses)


def assign(variables: Sequence[keras.Variable], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
