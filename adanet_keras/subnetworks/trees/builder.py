"""One boosted-tree candidate."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from adanet_keras.encoding.table import TableEncoding
from adanet_keras.errors import InputError
from adanet_keras.subnetworks.builder import BuildContext, Builder, Recipe
from adanet_keras.subnetworks.sample import Sample
from adanet_keras.subnetworks.trees.forest import Forest, tree_codes
from adanet_keras.subnetworks.trees.pairs import NO_PAIRS, pairs_among

_OBJECTIVES = {"binary": "binary", "multiclass": "multiclass", "regression": "l2"}


def import_lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError:
        raise InputError(
            '--trees needs the extra `trees`: run pip install ".[trees]" in a clone of the project.'
        ) from None
    return lightgbm


@dataclass(frozen=True)
class BoostedTrees(Builder):
    """LightGBM on the rounded `levels`, stopped early on the fold's held-out rows.

    Attributes:
        random_splits: Whether thresholds are drawn at random, which smooths the fit.
        column_share: The share of the columns that each split may choose from.
        tree_share: The share of the columns that each tree sees at all.
        paired: How many numbers also give their sums and differences, two at a time.
        work: Its `cost` beside the networks of its iteration.
    """

    style: str = "boosted"
    leaves: int = 31
    most_depth: int = 8
    least_rows: int = 10
    random_splits: bool = False
    column_share: float = 0.5
    tree_share: float = 1.0
    paired: int = 0
    learning_rate: float = 0.05
    rounds: int = 1000
    work: float = 1.0

    builds_in_turn = False

    @property
    def name(self) -> str:
        return f"trees_{self.style}"

    @property
    def recipe(self) -> Recipe:
        return Recipe(epochs=0, screen=True)

    def build(self, context: BuildContext) -> keras.Model:
        labels, sizes = range(len(context.head.parts())), table_of(context.sample).sizes
        pairs = self.choose_pairs(context)
        boosters = [self.boost(context, label, pairs) for label in labels]
        forests = [Forest.read(booster.model_to_string(), sizes, pairs) for booster in boosters]
        model = _model(Forest.join(forests, axis=0), context)

        def predict_raw(inputs: Sequence[np.ndarray]) -> np.ndarray:
            codes = tree_codes(inputs, pairs, np)
            return np.column_stack(
                [booster.predict(codes, raw_score=True, num_threads=1) for booster in boosters]
            )

        model.predict_raw = predict_raw
        return model

    def predict(self, model: keras.Model, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """LightGBM gives the graph's logits several times as fast."""
        return model.predict_raw(inputs).astype(np.float32)

    def choose_pairs(self, context: BuildContext) -> np.ndarray:
        """Pairs the numbers that gain most in a brief first fit."""
        if not self.paired:
            return NO_PAIRS
        columns = pairable(table_of(context.sample))
        if len(columns) > self.paired:
            brief = BoostedTrees(rounds=min(30, self.rounds // 10 + 1), learning_rate=0.2)
            gains = brief.boost(context, 0, NO_PAIRS).feature_importance("gain")[columns]
            columns = columns[np.argsort(-gains, kind="stable")[: self.paired]]
        return pairs_among(columns.tolist())

    def boost(self, context: BuildContext, label: int, pairs: np.ndarray) -> Any:
        """Returns the LightGBM booster of one label."""
        lightgbm, sample, table = import_lightgbm(), context.sample, table_of(context.sample)
        head, _ = context.head.parts()[label]
        if head.task not in _OBJECTIVES:
            raise InputError(f"--trees needs one of the built-in heads. Received: {head}")
        training, held_out = (
            lightgbm.Dataset(
                tree_codes([sample.feature(name)[rows] for name in _reads(pairs)], pairs, np),
                sample.labels[rows, label],
                weight=sample.weights_of(rows),
                categorical_feature=list(range(len(table.scales), len(table.sizes))),
            )
            for rows in (context.fold.train, context.fold.held_out)
        )

        def keep_deadline(progress: Any) -> None:
            if time.monotonic() > context.deadline:
                stop = lightgbm.callback.EarlyStopException
                raise stop(progress.iteration, progress.evaluation_result_list)

        parameters = {
            "objective": _OBJECTIVES[head.task],
            "num_class": head.outputs,
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "max_depth": self.most_depth,
            "min_data_in_leaf": self.least_rows,
            "extra_trees": self.random_splits,
            "feature_fraction_bynode": self.column_share,
            "feature_fraction": self.tree_share,
            "lambda_l2": 1.0,
            "min_data_per_group": 10,
            "max_cat_to_onehot": 16,
            "use_missing": False,  # A gap is level 0.
            "seed": int(context.random.integers(2**31)),
            "num_threads": 1,
            "force_col_wise": True,
            "verbose": -1,
        }
        early = lightgbm.early_stopping(max(10, round(2 / self.learning_rate)), verbose=False)
        valid_sets, callbacks = [held_out.set_reference(training)], [early, keep_deadline]
        return lightgbm.train(parameters, training, self.rounds, valid_sets, callbacks=callbacks)

    def merge(self, models: Sequence[keras.Model], context: BuildContext) -> keras.Model:
        return _model(Forest.join([each.forest for each in models], scale=1 / len(models)), context)

    def depth(self, model: keras.Model) -> float:
        """That of a balanced tree with as many leaves as the mean tree has."""
        forest = model.forest
        return math.log2((len(forest.nodes) / forest.roots.size + 1) / 2)

    def cost(self) -> float:
        return self.work


def pairable(table: TableEncoding) -> np.ndarray:
    """The numbers that have enough values for a diagonal to differ from a few plain splits."""
    return np.flatnonzero(table.sizes[: len(table.scales)] > 5)


def _reads(pairs: np.ndarray) -> tuple[str, ...]:
    return ("levels", "numbers") if len(pairs) else ("levels",)


def table_of(sample: Sample) -> TableEncoding:
    if (table := sample.encoder.find(TableEncoding)) is None:
        raise InputError("--trees needs numbers, categories or dates. Received: none of them")
    return table


def _model(forest: Forest, context: BuildContext) -> keras.Model:
    model = context.model(forest.logits(list(map(context.input, _reads(forest.pairs)))))
    model.forest = forest
    return model
