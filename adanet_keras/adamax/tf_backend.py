"""TensorFlow's fast paths: the fused kernel, sparse rows and replicas.

Every write is a raw op on a variable's handle. That is the cheapest op to trace and to run, and
in a replica it reaches that replica's own copy with no merge, so it may stand inside a `tf.cond`.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from adanet_keras.adamax.backend import Backend
from adanet_keras.adamax.rule import Gradient, Step, Tensor, Variable, advance
from adanet_keras.errors import InputError

_CHEAP_TO_COPY = 2**15  # Elements. Below this a copy takes about as long as a branch.


class TensorFlowBackend(Backend):
    def untransformed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return tf.autograph.experimental.do_not_convert(function)

    def run(
        self, step: Callable[[list[Gradient]], None], gradients: list[Gradient], counter: Variable
    ) -> None:
        strategy = tf.distribute.get_strategy()
        in_replica = tf.distribute.get_replica_context() is not None
        if not tf.distribute.has_strategy() and _is_mirrored(gradients[0].variable):
            strategy, in_replica = _native(gradients[0].variable).distribute_strategy, False
        is_replicated = strategy.num_replicas_in_sync > 1
        if is_replicated:
            for variable in (counter, *(gradient.state.variable for gradient in gradients)):
                _check_mirrored(variable, strategy)
        if not in_replica:
            # Outside the replicas the gradients are totals already, and each copy takes them.
            strategy.run(self.untransformed(lambda: step(gradients)))
        elif is_replicated:
            _run_on_totals(step, gradients)
        else:
            step(gradients)

    def summed(self, gradient: Gradient, lazy: bool) -> Gradient:
        values = _widened(gradient)
        if not isinstance(values, tf.IndexedSlices):
            return gradient._replace(values=values)
        rows, segments, count = None, values.indices, gradient.variable.shape[0]
        if lazy:
            rows, segments = tf.unique(values.indices)
            count = tf.size(rows)
        total = tf.math.unsorted_segment_sum(values.values, segments, count)
        return gradient._replace(values=total, rows=rows)

    def pruned(self, total: Gradient, like: Gradient) -> Gradient:
        if not isinstance(like.values, tf.IndexedSlices):
            return total
        within_row = list(range(1, len(total.variable.shape)))
        rows = tf.where(tf.reduce_any(tf.not_equal(total.values, 0), within_row))[:, 0]
        return total._replace(values=tf.gather(total.values, rows), rows=rows)

    def read(self, variable: Variable, dtype: str) -> Tensor:
        value = tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)
        value.set_shape(variable.shape)
        return _cast(value, dtype)

    def write(self, variable: Variable, value: Tensor) -> None:
        tf.raw_ops.AssignVariableOp(resource=variable.handle, value=_cast(value, variable.dtype))

    def update(self, gradient: Gradient, step: Step) -> None:
        if gradient.rows is not None:
            self._update_rows(gradient, step)
        elif gradient.variable.dtype == gradient.state.dtype:
            self._update_fused(gradient, step)
        else:
            # The kernel wants one dtype throughout, and a 16-bit variable has 32-bit moments.
            super().update(gradient, step)

    def _update_fused(self, gradient: Gradient, step: Step) -> None:
        weight, momentum, norm = (target.handle for target in self._targets(gradient))
        if step.decay is not None:
            before = self.read(gradient.variable, gradient.state.dtype)
            tf.raw_ops.ResourceApplyGradientDescent(var=weight, alpha=step.decay, delta=before)
        tf.raw_ops.ResourceApplyAdaMax(
            var=weight,
            m=momentum,
            v=norm,
            beta1_power=step.beta_1_power,
            lr=step.learning_rate,
            beta1=step.beta_1,
            beta2=step.beta_2,
            epsilon=step.epsilon,
            grad=gradient.values,
        )

    def _update_rows(self, gradient: Gradient, step: Step) -> None:
        targets, rows = self._targets(gradient), gradient.rows
        weight, momentum, norm = (
            tf.raw_ops.ResourceGather(resource=target.handle, indices=rows, dtype=target.dtype)
            for target in targets
        )
        after = advance(step, _cast(weight, gradient.state.dtype), momentum, norm, gradient.values)
        for target, value in zip(targets, after, strict=True):
            tf.raw_ops.ResourceScatterUpdate(
                resource=target.handle, indices=rows, updates=_cast(value, target.dtype)
            )
        if gradient.variable.shape.num_elements() > _CHEAP_TO_COPY:
            _stop_copying_reads(gradient.variable.handle)


def _run_on_totals(step: Callable[[list[Gradient]], None], gradients: list[Gradient]) -> None:
    replica = tf.distribute.get_replica_context()
    totals = replica.all_reduce("SUM", [_widened(g) for g in gradients])
    gradients = [g._replace(values=total) for g, total in zip(gradients, totals, strict=True)]
    # The policy belongs to the main thread, and each replica has a thread of its own.
    if replica.merge_call(lambda _: keras.config.dtype_policy().name) != "mixed_float16":
        step(gradients)
        return
    # Keras' loss scaling looks for overflow in the first replica only.
    values = [total.values if isinstance(total, tf.IndexedSlices) else total for total in totals]
    is_finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(value)) for value in values])
    tf.cond(is_finite, lambda: step(gradients), lambda: None)


def _stop_copying_reads(handle: Tensor) -> None:
    """Undoes a side effect of sparse access, after which every read copies the variable.

    Keras' Embedding reads its whole table in each forward pass. XLA neither has nor needs the op:
    it sees no device, and so compiles only the last branch.
    """

    def stop() -> None:
        tf.raw_ops.DisableCopyOnRead(resource=handle)

    tf.switch_case(tf.raw_ops.DeviceIndex(device_names=["CPU"]), [stop, lambda: None])


def _cast(value: Tensor, dtype: Any) -> Tensor:
    return value if value.dtype == dtype else tf.cast(value, dtype)


def _widened(gradient: Gradient) -> Tensor:
    """The gradient as given, dense or sparse, in the dtype of the state."""
    values, dtype = gradient.values, gradient.state.dtype
    if not isinstance(values, tf.Tensor | tf.IndexedSlices):
        values = tf.convert_to_tensor(values, dtype_hint=dtype)
    return _cast(values, dtype)


def _native(variable: Variable) -> tf.Variable:
    return variable.value if isinstance(variable, keras.Variable) else variable


def _is_mirrored(variable: Variable) -> bool:
    return isinstance(_native(variable), tf.distribute.DistributedValues)


def _check_mirrored(variable: Variable, strategy: tf.distribute.Strategy) -> None:
    name = type(strategy).__name__
    if getattr(variable, "overwrite_with_gradient", False):
        raise InputError(
            f"Adamax cannot train `overwrite_with_gradient` (float8) variables under {name}. "
            f"Received: {variable.name}"
        )
    if not _is_mirrored(variable):
        raise InputError(
            "Adamax needs a copy of each variable in each replica: create the model and the "
            f"optimizer in the scope of a mirrored strategy. Received: {variable.name} under {name}"
        )
