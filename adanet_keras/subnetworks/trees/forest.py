"""Trees as arrays, and the Keras graph that walks them all at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from adanet_keras.encoding.table import ROUNDING
from adanet_keras.subnetworks.trees.pairs import MOST_CODES, NO_PAIRS, pair_codes

_ON_CATEGORY = 1
_NEVER = 2**20  # Above every code.


@dataclass(frozen=True)
class Forest:
    """Trees over rounded levels, with all their nodes in one array.

    A row at a node goes to `child`, or to the node after that if its code in `column` is above
    `threshold` or `routes[route + code]` is set. A leaf is its own child, so after `depth` steps
    every row rests on a leaf.

    Attributes:
        nodes: [nodes, 4]: column, threshold, route, child.
        roots: [outputs, trees]; an output's logit is the sum of its trees' values.
        routes: For each split on a category, a 0 or 1 a code. Other nodes' route is −1.
        sizes: The number of codes in each column of the levels.
        pairs: The columns that follow those, from `pairs_among`.
    """

    nodes: np.ndarray
    values: np.ndarray
    roots: np.ndarray
    routes: np.ndarray
    depth: int
    sizes: np.ndarray
    pairs: np.ndarray

    @classmethod
    def read(cls, text: str, sizes: np.ndarray, pairs: np.ndarray) -> Self:
        """Reads a model in LightGBM's text format, whose trees take the outputs in turn."""
        header, *blocks = text.partition("end of trees")[0].split("Tree=")
        outputs = int(_fields(header)["num_tree_per_iteration"])
        forest = cls.join([cls._tree(_fields(block), sizes) for block in blocks])
        return replace(forest, roots=forest.roots.reshape(-1, outputs).T, pairs=pairs)

    @classmethod
    def _tree(cls, fields: dict[str, str], sizes: np.ndarray) -> Self:
        def array(name: str) -> np.ndarray:
            return np.array(fields.get(name, "").split(), float)

        column, left, right, kind = (
            array(name).astype(int)
            for name in ("split_feature", "left_child", "right_child", "decision_type")
        )
        threshold, route, routes = array("threshold") // 1, np.full(len(column), -1), [np.zeros(0)]
        bounds, words = array("cat_boundaries").astype(int), array("cat_threshold").astype("<u4")
        for split in np.flatnonzero(kind & _ON_CATEGORY):
            # The threshold is then the number of a bit set: the codes that go left.
            start, end = bounds[int(threshold[split]) :][:2]
            bits = words[start:end].view(np.uint8)
            route[split], threshold[split] = sum(map(len, routes)), _NEVER
            goes_left = np.unpackbits(bits, count=sizes[column[split]], bitorder="little")
            routes.append(np.ones(len(goes_left)) - goes_left)

        # Split i's children are nodes 2i + 1 and 2i + 2. LightGBM writes leaf j as ~j.
        held = np.r_[0 if len(column) else ~0, np.c_[left, right].ravel()]
        is_leaf, splits = held < 0, held[held >= 0]
        nodes = np.full((len(held), 4), [0, _NEVER, -1, 0])
        nodes[:, 3] = np.arange(len(held))
        nodes[~is_leaf] = np.c_[column[splits], threshold[splits], route[splits], 2 * splits + 1]
        values = np.zeros(len(held))
        values[is_leaf] = array("leaf_value")[~held[is_leaf]]
        depths = [0]
        for node in np.flatnonzero(~is_leaf)[np.argsort(splits)].tolist():
            depths += [depths[node] + 1] * 2  # A split's number is above its parent's.
        root = np.zeros((1, 1), int)
        return cls(nodes, values, root, np.concatenate(routes), max(depths), sizes, NO_PAIRS)

    @classmethod
    def join(cls, forests: Sequence["Forest"], axis: int = 1, scale: float = 1.0) -> Self:
        """Along axis 1 the forests' logits add up, and along 0 they lie side by side."""
        nodes, roots, first_node, first_route, first_pair = [], [], 0, 0, 0
        for forest in forests:
            nodes.append(forest.nodes + np.array([0, 0, 0, first_node]))
            nodes[-1][forest.nodes[:, 2] >= 0, 2] += first_route
            nodes[-1][forest.nodes[:, 0] >= len(forest.sizes), 0] += first_pair
            roots.append(forest.roots + first_node)
            first_node += len(forest.nodes)
            first_route += len(forest.routes)
            first_pair += len(forest.pairs)
        # An output with fewer trees than another is filled up with one more node, a zero leaf.
        most = max(each.shape[1] for each in roots) if axis == 0 else 0
        roots = [np.c_[r, np.full((len(r), max(0, most - r.shape[1])), first_node)] for r in roots]
        return cls(
            np.concatenate([*nodes, [[0, _NEVER, -1, first_node]]]),
            scale * np.concatenate([*(forest.values for forest in forests), [0]]),
            np.concatenate(roots, axis),
            np.concatenate([forest.routes for forest in forests]),
            max(forest.depth for forest in forests),
            forests[0].sizes,
            np.concatenate([forest.pairs for forest in forests]),
        )

    def logits(self, inputs: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
        """Takes the levels and, if there are pairs, the numbers."""
        codes = ops.cast(tree_codes(inputs, self.pairs, ops), "int32")
        flat = ops.reshape(codes, (-1,))
        row_starts = (ops.cumsum(ops.ones_like(codes[:, :1]), axis=0) - 1) * codes.shape[1]
        # A look-up costs the same for one number as for three, and most of the time goes to them.
        tests, passes = self._tests()
        nodes = _table("nodes", np.c_[self.nodes[:, 0], tests, self.nodes[:, 3]])
        at = ops.zeros_like(row_starts) + self.roots.reshape(-1).astype(np.int32)
        # With a tree's rows in a run, its nodes stay in the cache.
        at, row_starts = ops.transpose(at), ops.transpose(row_starts)
        for _ in range(self.depth):
            column, test, child = ops.unstack(nodes(at), 3, axis=2)
            at = child + passes(test, ops.take(flat, row_starts + column, axis=0))
        leaves = _table("value", self.values[:, None], "float32")(ops.transpose(at))
        return ops.sum(ops.reshape(leaves, (-1, *self.roots.shape)), axis=2)

    def _tests(self) -> tuple[np.ndarray, Callable[[Any, Any], Any]]:
        """Returns a number for each node, and a function from it and a code to a step of 0 or 1."""
        _, threshold, route, _ = self.nodes.T
        if not len(self.routes):
            return threshold, lambda test, code: ops.cast(code > test, "int32")
        # Every threshold becomes a route too, that starts somewhere among zeros followed by ones.
        most = max(self.sizes.max(), MOST_CODES if len(self.pairs) else 0)
        routes = _table("routes", np.r_[np.zeros(most), np.ones(most), self.routes][:, None])
        starts = np.where(route < 0, np.clip(most - 1 - threshold, 0, most), route + 2 * most)
        return starts, lambda test, code: ops.squeeze(routes(test + code), -1)


def tree_codes(inputs: Sequence[Any], pairs: np.ndarray, library: Any) -> Any:
    """Returns the columns that trees split, through NumPy or `keras.ops`."""
    codes = library.floor(inputs[0] + ROUNDING)
    if not len(pairs):
        return codes
    return library.concatenate([codes, pair_codes(pairs, inputs[1], library)], axis=1)


def _fields(block: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in block.splitlines() if "=" in line)


def _table(name: str, values: np.ndarray, dtype: str = "int32") -> keras.Layer:
    """Rows to look up, kept in a frozen Embedding so that they are saved as a weight."""
    layer = keras.layers.Embedding(*values.shape, "zeros", trainable=False, dtype=dtype, name=name)
    layer.build()
    layer.set_weights([values.astype(dtype)])
    return layer
