"""The table network: a choice of input encodings, then dense layers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from keras import ops

from adanet_keras.encoding.table import joined
from adanet_keras.subnetworks.builder import BuildContext, Builder, Loss, Recipe
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.table.expansions import Expansions
from adanet_keras.subnetworks.table.kits import FoldKit, FusedKit, Kit
from adanet_keras.subnetworks.table.log_link import LogLink

_EMBEDDING_UNITS = 4
_MOST_SEPARATE_WAVES = 256


@dataclass(frozen=True)
class TableNetwork(Builder):
    """One point of the table search space.

    Attributes:
        family, origin: Its starting design, and the change that made it from its parent.
        ranks: Whether numbers enter as ranks, in place of robustly scaled values.
        linear: Whether numbers enter unsquashed, and the logits also read the inputs directly.
        bins, hats: About how many piecewise-linear or overlapping bins the numbers share.
        repeats: Whether each value of a number that often repeats gets an embedding.
        waves: How many sine units read the numbers: all of them at once if `joint`, else one each.
        frequency: The spread of those units' starting frequencies.
        sparsity: The L1 penalty on each input's scale, which switches off those that do not help.
        masking: The dropout rate of the inputs, apart from embeddings and waves.
        log_link: Whether to use a `LogLink`, if the label suits one.
        operations: The estimated work of a step.
    """

    shares_graph = True

    family: str = "plain"
    origin: str = "start"
    layers: int = 2
    width: int = 128
    smooth: bool = False
    ranks: bool = False
    linear: bool = False
    bins: int = 0
    hats: int = 0
    repeats: bool = False
    waves: int = 0
    joint: bool = False
    frequency: float = 4.0
    sparsity: float = 0.0
    masking: float = 0.0
    dropout: float = 0.1
    weight_decay: float = 0.3
    learning_rate: float = 0.03
    batch_size: int = 256
    epochs: float = 30.0
    log_link: bool = False
    operations: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.family}_{self.layers}x{self.width}"

    @property
    def recipe(self) -> Recipe:
        return Recipe(
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            # In a brief run on many rows, scoring could cost as much as the steps.
            checkpoints=int(np.clip(2 * self.epochs, 3, Recipe.checkpoints)),
            screen=True,
        )

    def build(self, context: BuildContext) -> keras.Model:
        return self._network(context, FoldKit(context.random, self.sparsity))

    def merge(self, models: Sequence[keras.Model], context: BuildContext) -> keras.Model:
        return self._network(context, FusedKit(models))

    def depth(self, model: keras.Model) -> float:
        return self.layers

    def cost(self) -> float:
        return self.epochs * self.operations

    def graph_key(self) -> Hashable:
        return replace(
            self,
            origin="",
            epochs=0,
            weight_decay=self.weight_decay > 0,
            dropout=self.dropout > 0,
            masking=self.masking > 0,
        )

    def loss(self, sample: Sample) -> Loss:
        link = self._link(sample)
        return link.deviance if link else sample.head.loss

    def count_operations(self, table: Expansions, outputs: int) -> float:
        """Estimates a step's work in multiply-adds, counting slower ops by their time."""
        fixed = table.numbers + len(table.steps(self.bins)) + len(table.hats(self.hats))
        learned = self._wave_count(table) + _EMBEDDING_UNITS * len(table.embedded(self.repeats))
        products = (2 * fixed + 3 * learned + 3 * outputs) * self.width
        products += 2 * fixed * outputs * self.linear
        products += 3 * (self.layers - 1) * self.width**2 + len(table.sizes) * fixed
        units = self.layers * self.width * (2 if self.smooth else 1) + fixed + 3 * learned
        parameters = (2 * fixed + learned + (self.layers - 1) * self.width) * self.width
        return self.batch_size * (products + 60 * (units + 3 * outputs)) + 60 * parameters + 8e6

    def _network(self, context: BuildContext, kit: Kit) -> keras.Model:
        random = context.random
        blocks = self._encodings(context, kit)
        inputs = sum(block.shape[-1] for block, _ in blocks)
        x = None
        for index, (block, gain) in enumerate(blocks):
            kernel = random.normal(0, inputs**-0.5, (block.shape[-1], self.width))
            term = kit.dense(f"input_{index}", block, kernel, None if index else 0, gain)
            # The sign is immaterial. With a sum, TensorFlow's oneDNN pass makes an invalid node.
            x = term if x is None else x - term
        hidden = []
        for layer in range(1, self.layers + 1):
            hidden.append(x * ops.sigmoid(x) if self.smooth else ops.relu(x))
            x = kit.drop(hidden[-1], self.dropout)
            if layer < self.layers:
                kernel = random.normal(0, self.width**-0.5, (self.width, self.width))
                x = kit.dense(f"hidden_{layer}", x, kernel, 0)
        kernel = np.zeros((self.width, context.head.outputs))
        link = self._link(context.sample)
        logits = kit.dense("logits", x, kernel, 0 if link else context.prior)
        if self.linear:
            block, gain = blocks[0]
            kernel = np.zeros((block.shape[-1], context.head.outputs))
            logits = logits - kit.dense("direct", block, kernel, None, gain)
        return context.model(*kit.outputs(link.standardised(logits) if link else logits, hidden))

    def _link(self, sample: Sample) -> LogLink | None:
        return LogLink.fit(sample) if self.log_link else None

    def _encodings(self, context: BuildContext, kit: Kit) -> list[tuple[Any, Any]]:
        """Returns each block of the first layer's input, with its gain if it has a scale."""
        table, levels = Expansions.of(context.sample), context.input("levels")
        fixed, gains, learned = [], [], []
        if table.numbers:
            numbers = context.input("numbers")
            if self.ranks:
                flags = [numbers[:, table.ordered :]] if table.numbers > table.ordered else []
                numbers = joined([table.ranks(levels), *flags])
            elif self.linear:
                numbers = table.proportional(numbers)
            fixed, gains = [numbers], [np.ones(table.numbers)]
            if self.waves:
                learned.append(self._waves(numbers, self._wave_count(table), context, kit))
        if len(steps := table.steps(self.bins)):
            fixed.append(steps.steps(levels, "steps"))
            gains.append(steps.gain)
        if len(hats := table.hats(self.hats)):
            fixed.append(hats.hats(levels, "hats"))
            gains.append(hats.gain)
        if columns := table.embedded(self.repeats):
            codes, rows = table.codes(levels, columns)
            learned.append(kit.embed("embedding", codes, rows, _EMBEDDING_UNITS))
        blocks: list[tuple[Any, Any]] = [(block, None) for block in learned]
        if fixed:
            masked = kit.drop(joined(fixed), self.masking)
            blocks.insert(0, (masked, np.concatenate(gains)[:, None]))
        return blocks

    def _wave_count(self, table: Expansions) -> int:
        if self.joint or not table.numbers:
            return self.waves if table.numbers else 0
        return min(self.waves * table.numbers, max(_MOST_SEPARATE_WAVES, table.numbers))

    def _waves(self, numbers: Any, count: int, context: BuildContext, kit: Kit) -> Any:
        inputs = numbers.shape[1]
        if self.joint:
            gain = np.full((inputs, 1), self.frequency)
            kernel = context.random.normal(0, inputs**-0.5, (inputs, count))
        else:
            gain = self.frequency * (np.arange(count) % inputs == np.arange(inputs)[:, None])
            kernel = context.random.normal(0, 1, (inputs, count))
        phases = context.random.uniform(-np.pi, np.pi, count)
        return kit.drop(ops.sin(kit.dense("waves", numbers, kernel, phases, gain)), self.dropout)
