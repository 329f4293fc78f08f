"""Trees as arrays, and the Keras graph that walks them all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from adanet_keras.encoding.table import ROUNDING

Node = dict[str, Any]


@dataclass(frozen=True)
class Forest:
    """Trees over rounded levels, with all their nodes in one array.

    A row at a node goes to `child`, or to the node after that if its code in `column` is above
    `threshold` or `routes[route + code]` is set. A leaf is its own child, so after `depth` steps
    every row rests on a leaf.

    Attributes:
        nodes: [nodes, 4]: column, threshold, route, child.
        roots: [outputs, trees]; an output's logit is the sum of its trees' values.
        routes: For each split on a category, a 0 or 1 a code. Other nodes use the leading zeros.
    """

    nodes: np.ndarray
    values: np.ndarray
    roots: np.ndarray
    routes: np.ndarray
    depth: int

    @classmethod
    def read(cls, trees: Sequence[Sequence[Node]], sizes: np.ndarray) -> Self:
        """Reads each output's trees, as LightGBM dumps them."""
        count, never = max(map(len, trees)), int(sizes.max())
        padded = [[*each, *[{"leaf_value": 0.0}] * (count - len(each))] for each in trees]
        queue = [(root, 0) for each in padded for root in each]
        roots = np.arange(len(queue)).reshape(len(trees), count)
        nodes, values, routes, used = [], [], [np.zeros(never)], never
        for index, (node, depth) in enumerate(queue):
            values.append(node.get("leaf_value", 0.0))
            if "leaf_value" in node:
                nodes.append((0, never, 0, index))
                continue
            column = node["split_feature"]
            if node["decision_type"] == "==":
                goes_right = np.ones(sizes[column])
                goes_right[[int(code) for code in str(node["threshold"]).split("||")]] = 0
                nodes.append((column, never, used, len(queue)))
                routes.append(goes_right)
                used += len(goes_right)
            else:
                nodes.append((column, int(node["threshold"] // 1), 0, len(queue)))
            queue += [(node["left_child"], depth + 1), (node["right_child"], depth + 1)]
        return cls(np.array(nodes), np.array(values), roots, np.concatenate(routes), queue[-1][1])

    @classmethod
    def mean(cls, forests: Sequence["Forest"]) -> Self:
        """Returns one forest whose logits are the mean of these forests'."""
        nodes, roots, first_node, first_route = [], [], 0, 0
        for forest in forests:
            nodes.append(forest.nodes + np.array([0, 0, first_route, first_node]))
            roots.append(forest.roots + first_node)
            first_node += len(forest.nodes)
            first_route += len(forest.routes)
        values = np.concatenate([forest.values for forest in forests]) / len(forests)
        routes = np.concatenate([forest.routes for forest in forests])
        depth = max(forest.depth for forest in forests)
        return cls(np.concatenate(nodes), values, np.concatenate(roots, axis=1), routes, depth)

    def logits(self, levels: keras.KerasTensor) -> keras.KerasTensor:
        codes = ops.cast(levels + ROUNDING, "int32")
        flat = ops.reshape(codes, (-1,))
        row_starts = (ops.cumsum(ops.ones_like(codes[:, :1]), axis=0) - 1) * codes.shape[1]
        names = ("column", "threshold", "route", "child")
        column, threshold, route, child = map(_Table, names, self.nodes.T)
        routes = _Table("routes", self.routes) if self.routes.any() else None
        at = ops.zeros_like(row_starts) + self.roots.reshape(-1).astype(np.int32)
        for _ in range(self.depth):
            code = ops.take(flat, row_starts + column(at), axis=0)
            step = ops.cast(code > threshold(at), "int32")
            at = child(at) + (step + routes(route(at) + code) if routes else step)
        leaves = _Table("value", self.values, "float32")(at)
        return ops.sum(ops.reshape(leaves, (-1, *self.roots.shape)), axis=2)


class _Table:
    """An array to index, kept in a frozen Embedding so that it is saved as a weight."""

    def __init__(self, name: str, values: np.ndarray, dtype: str = "int32") -> None:
        self._layer = keras.layers.Embedding(
            len(values), 1, "zeros", trainable=False, dtype=dtype, name=name
        )
        self._layer.build()
        self._layer.set_weights([values[:, None].astype(dtype)])

    def __call__(self, indices: keras.KerasTensor) -> keras.KerasTensor:
        return ops.squeeze(self._layer(indices), -1)
