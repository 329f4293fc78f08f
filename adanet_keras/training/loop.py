"""The training graph: many steps and one evaluation in a single call."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from adanet_keras.adamax import Adamax
from adanet_keras.subnetworks.builder import Builder, Recipe
from adanet_keras.subnetworks.dropout import ReadyDropout
from adanet_keras.subnetworks.sample import Sample, rows_per_call
from adanet_keras.training.feed import Rows
from adanet_keras.training.replicas import Replicas


class Advance(NamedTuple):
    """Where a run of steps has got to."""

    training_loss: tf.Tensor  # Summed over the steps.
    held_out_loss: tf.Tensor
    held_out_logits: tf.Tensor
    variables: list[tf.Tensor]


class Loop:
    """A candidate's model and optimizer in a graph that is traced once and serves every fold."""

    def __init__(
        self, builder: Builder, model: keras.Model, sample: Sample, replicas: Replicas, eager: bool
    ) -> None:
        self._model, self._head, self._recipe = model, sample.head, builder.recipe
        self._training_loss, self._replicas, self._eager = builder.loss(sample), replicas, eager
        self._features = [tensor.name for tensor in model.inputs]
        self._reads_ensemble = sample.bias is not None and (
            self._recipe.residual or self._recipe.distillation > 0
        )
        self._rows = self.rows_of(sample)
        self._rows_per_call = rows_per_call(list(map(sample.feature, self._features)))
        self._most_held_out = max(len(fold.held_out) for fold in sample.folds)
        self._optimizer = self._make_optimizer()
        self._fresh_state = [variable.numpy() for variable in self._optimizer.variables]
        self._variables = [*model.variables, *self._optimizer.variables]
        self._graph: Any = self._advance
        self._decay = tf.constant(0.0)
        # What the graph gets in place of tensors that it captured, by their ids.
        self._handles: dict[int, tf.Tensor] = {}
        self._masks: dict[int, tf.Tensor] = {}

    def rows_of(self, sample: Sample) -> Rows:
        return Rows.of(sample, self._features, self._reads_ensemble)

    def load(self, model: keras.Model, recipe: Recipe) -> None:
        """Starts again from a fresh model: another fold's, or that of a builder with this key."""
        assign(self._variables, [*model.variables, *self._fresh_state])
        self._decay = tf.constant(recipe.weight_decay, tf.float32)
        self._masks = {
            id(traced.strip): given.draw(len(traced.strip))
            for traced, given in zip(self._model.layers, model.layers, strict=False)
            if isinstance(traced, ReadyDropout) and traced.rate != given.rate
        }

    def trace(self, batch_size: int) -> None:
        if not self._eager:
            function = tf.function(self._advance, autograph=False)
            self._graph = function.get_concrete_function(
                tf.nest.map_structure(_any_length, self._rows),
                tf.TensorSpec([None, batch_size], tf.int32),
                tf.TensorSpec([None], tf.float32),
                tf.TensorSpec([None], tf.int32),
                tf.TensorSpec([], tf.float32),
            )

    def twin(self) -> Self | None:
        """Returns a loop that runs this one's graph on variables of its own, and so needs no trace.

        There is none if the graph has state besides the model's and the optimizer's.
        """
        if self._eager:
            return None
        twin = copy.copy(self)
        twin._variables = [tf.Variable(tf.zeros(v.shape, v.dtype)) for v in self._variables]
        traced = [*self._model.variables, *self._optimizer.variables]
        pairs = zip(traced, twin._variables, strict=True)
        twin._handles = {id(mine.handle): its.handle for mine, its in pairs}
        state = {id(each) for each in self._graph.captured_inputs if each.dtype == tf.resource}
        return twin if state <= twin._handles.keys() else None

    def warm_up(self, batch_size: int) -> None:
        """Runs the graph once, which optimizes it, so that the first real call takes no longer."""
        self.advance(self._rows, np.zeros((0, batch_size)), np.zeros(0), np.zeros(1))

    def advance(
        self, rows: Rows, batches: np.ndarray, rates: np.ndarray, held_out: np.ndarray
    ) -> Advance:
        """Takes a step on each of the `batches` of `rows`, then scores the sample's `held_out`."""
        arguments = zip((batches, rates, held_out), ("int32", "float32", "int32"), strict=True)
        tensors = [tf.constant(np.asarray(values, dtype)) for values, dtype in arguments]
        given = rows, *tensors, self._decay
        if not (swaps := self._handles | self._masks):
            return self._graph(*given)
        captures = [swaps.get(id(each), each) for each in self._graph.captured_inputs]
        return self._graph.inference_fn.call_with_captures(given, {}, captures)

    def _make_optimizer(self) -> keras.optimizers.Optimizer:
        recipe, variables = self._recipe, self._model.trainable_variables
        if recipe.optimizer is not None:
            optimizer = recipe.optimizer()
        else:
            optimizer = Adamax(beta_2=recipe.beta_2, lazy=recipe.lazy, name="adamax")
            optimizer.exclude_from_weight_decay([v for v in variables if v.ndim < 2])
        optimizer.build(variables)
        return optimizer

    def _advance(
        self,
        rows: Rows,
        batches: tf.Tensor,
        rates: tf.Tensor,
        held_out: tf.Tensor,
        decay: tf.Tensor,
    ) -> Advance:
        if self._recipe.optimizer is None and self._recipe.weight_decay:
            self._optimizer.weight_decay = decay
        # Each candidate pays to trace and optimize every op, and a gather takes fewer than a slice.
        replicas, count = self._replicas, tf.size(rates)

        def step(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            if self._recipe.optimizer is None:
                self._optimizer.learning_rate = tf.gather(rates, index)
            loss = replicas.split(lambda batch: self._step(rows, batch), tf.gather(batches, index))
            return index + 1, total + loss

        start = tf.constant(0), tf.constant(0.0)
        _, total = tf.while_loop(lambda i, _: i < count, step, start, parallel_iterations=1)
        # Each replica has its own running statistics.
        replicas.align([v for v in self._model.non_trainable_weights if "float" in v.dtype])
        logits = replicas.joined(self._predict, held_out)
        scored = self._scored(self._rows, held_out, logits)
        loss = _mean(self._rows, held_out, self._head.loss(*scored))
        variables = [tf.convert_to_tensor(variable) for variable in self._model.variables]
        return Advance(replicas.total(total), loss, logits, variables)

    def _step(self, rows: Rows, batch: tf.Tensor) -> tf.Tensor:
        variables = self._model.trainable_variables
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            # Watching frozen weights too would trace gradients that nothing uses.
            tape.watch([variable.value for variable in variables])
            logits, labels = self._scored(rows, batch, self._logits(rows, batch, training=True))
            losses = self._training_loss(logits, labels)
            if self._recipe.distillation and rows.ensemble_logits is not None:
                # A loss's gradient is its prediction minus the label. Taking away the teacher's
                # gradient puts the teacher's prediction in the label's place, for any head.
                teacher = tf.gather(rows.ensemble_logits, batch)
                pull = self._head.derivatives(teacher, labels).gradient
                losses -= self._recipe.distillation * tf.reduce_sum(pull * (logits - teacher), 1)
            loss = _mean(rows, batch, losses)
            penalised = tf.add_n([loss, *self._model.losses]) if self._model.losses else loss
        # The optimizer sums the replicas' gradients, so each gives its share of the mean.
        share = tf.constant(1 / self._replicas.count)
        gradients = tape.gradient(penalised, variables, share)
        if self._replicas.count > 1:
            # A collective in a loop needs the same shape at every step, which sparse ones lack.
            gradients = [g if g is None else tf.convert_to_tensor(g) for g in gradients]
        self._optimizer.apply(gradients, variables)
        return loss * share

    def _predict(self, chosen: tf.Tensor) -> tf.Tensor:
        size = self._rows_per_call
        if self._most_held_out <= size:
            return self._logits(self._rows, chosen, training=False)
        calls = (tf.size(chosen) + size - 1) // size

        def call(index: tf.Tensor, parts: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            part = chosen[index * size : (index + 1) * size]
            return index + 1, parts.write(index, self._logits(self._rows, part, training=False))

        shape = [None, self._head.outputs]
        parts = tf.TensorArray(tf.float32, calls, infer_shape=False, element_shape=shape)
        start = tf.constant(0), parts
        return tf.while_loop(lambda i, _: i < calls, call, start, parallel_iterations=1)[1].concat()

    def _logits(self, rows: Rows, chosen: tf.Tensor, training: bool) -> tf.Tensor:
        inputs = [tf.gather(each, chosen) for each in rows.inputs]
        return tf.cast(keras.tree.flatten(self._model(inputs, training=training))[0], tf.float32)

    def _scored(
        self, rows: Rows, chosen: tf.Tensor, logits: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        if self._recipe.residual and rows.ensemble_logits is not None:
            logits += tf.gather(rows.ensemble_logits, chosen)
        return logits, tf.gather(rows.labels, chosen)


def assign(variables: Sequence[keras.Variable], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _mean(rows: Rows, chosen: tf.Tensor, losses: tf.Tensor) -> tf.Tensor:
    if rows.weights is not None:
        losses *= tf.gather(rows.weights, chosen)
    return tf.reduce_mean(losses)


def _any_length(tensor: tf.Tensor | None) -> tf.TensorSpec | None:
    return None if tensor is None else tf.TensorSpec([None, *tensor.shape[1:]], tensor.dtype)
