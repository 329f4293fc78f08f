"""Keras' three ways to clip gradients, applied after repeated rows have been summed."""

from keras import ops

from adanet_keras.adamax.rule import Gradient, Tensor


def by_value(gradients: list[Gradient], limit: float) -> list[Gradient]:
    return [g._replace(values=ops.clip(g.values, -limit, limit)) for g in gradients]


def by_norm(gradients: list[Gradient], limit: float) -> list[Gradient]:
    return [by_global_norm([g], limit)[0] for g in gradients]


def by_global_norm(gradients: list[Gradient], limit: float) -> list[Gradient]:
    dtypes = {g.state.dtype for g in gradients}
    widest = "float64" if "float64" in dtypes else "float32"
    squares = [ops.cast(ops.sum(ops.square(g.values)), widest) for g in gradients]
    norm = ops.sqrt(squares[0] if len(squares) == 1 else ops.sum(ops.stack(squares)))
    bound = ops.convert_to_tensor(limit, widest)
    factor = bound / ops.maximum(norm, bound)
    factors: dict[str, Tensor] = {dtype: ops.cast(factor, dtype) for dtype in dtypes}
    return [g._replace(values=g.values * factors[g.state.dtype]) for g in gradients]
