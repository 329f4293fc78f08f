from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import adanet_keras as adanet
from adanet_keras.subnetworks.dropout import ReadyDropout
from adanet_keras.subnetworks.table.expansions import Expansions
from adanet_keras.subnetworks.table.generator import TableGenerator
from adanet_keras.subnetworks.table.log_link import LogLink
from adanet_keras.subnetworks.table.moves import FAMILIES, MOVES


@pytest.fixture(scope="module")
def counts(table, sample_of):
    """A skewed label, and a column that repeats so often that it needs an embedding."""
    rows = table("amount", rows=600)
    rows["amount"] = np.exp((rows["amount"] - 1000) / 120)
    return sample_of(rows.assign(store=np.arange(600) % 40), "amount", folds=3)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_merged_member_is_the_mean_of_its_folds(counts, family):
    network, random = replace(FAMILIES[family], log_link=True), np.random.default_rng(0)
    models = [network.build(adanet.BuildContext(counts, fold, 1)) for fold in counts.folds]
    for variable in (each for model in models for each in model.trainable_variables):
        variable.assign_add(random.normal(0, 0.1, variable.shape))
    merged = network.merge(models, adanet.BuildContext(counts, counts.folds[0], 0))

    inputs = [counts.feature(tensor.name) for tensor in merged.inputs]
    expected = np.mean([model(inputs)[0] for model in models], axis=0)
    assert expected.std() > 0.001
    # Merging rounds the kernels.
    assert np.sqrt(np.mean((merged(inputs)[0] - expected) ** 2)) < 0.02 * expected.std()
    assert "adanet_keras" not in merged.to_json()


@dataclass(frozen=True)
class Given(TableGenerator):
    networks: tuple = ()

    def generate(self, state):
        return self.networks


def test_sparsity_helps_where_few_columns_matter(tmp_path):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 30))).add_prefix("x")
    rule = (x["x0"] > 0.5) & (x["x1"] < 0) | (x["x2"] > 1.2)
    dense = replace(FAMILIES["sparse"], sparsity=0.0, epochs=60)
    generator = Given(networks=(dense, replace(dense, sparsity=0.004)))
    estimator = adanet.Estimator(tmp_path / "run", generator=generator, quiet=True)
    estimator.train(x, rule, max_iterations=1, folds=1)
    without, under = (report.fold_losses[0] for report in estimator.run.iterations[0].candidates)
    assert under < 0.6 * without


def test_masking_changes_the_inputs_only_in_training(counts):
    plain = replace(FAMILIES["bins"], dropout=0.0)
    models = [
        network.build(adanet.BuildContext(counts, counts.folds[0], 1))
        for network in (plain, MOVES["masked"].apply(plain))
    ]
    for ours, theirs in zip(*(model.trainable_variables for model in models), strict=True):
        ours.assign(theirs)
    inputs = [counts.feature(tensor.name) for tensor in models[0].inputs]
    for training in (False, True):
        whole, masked = (model(inputs, training=training)[-1] for model in models)
        assert np.allclose(whole, masked) != training


def test_bins_rise_in_turn_and_one_hot_codes_are_exclusive(counts):
    table, levels = Expansions(counts), counts.feature("levels")
    steps = table.steps(64)
    filled = steps.apply(levels, "relu6").numpy()
    assert 32 < len(steps) <= 64
    assert (np.diff(filled[:, steps.column == 0], axis=1) <= 1e-4).all()
    np.testing.assert_allclose(
        steps.steps(levels).numpy()[:, steps.column == 0].mean(0), 0, atol=0.1
    )
    one_hot = table.hats(0).hats(levels).numpy()
    assert set(np.unique(one_hot)) == {0, 1} and (one_hot.sum(axis=1) == 1).all()
    assert len(table.repeating) >= 1 and 0 not in table.repeating


def test_proportional_numbers_undo_the_squash_within_the_training_range(sample_of):
    x = np.random.default_rng(0).lognormal(0, 1, 300)
    sample = sample_of(pd.DataFrame({"x": x, "y": x > 1}), "y")
    table = Expansions(sample)
    seen = table.proportional(sample.feature("numbers")).numpy()[:, 0]
    np.testing.assert_allclose(seen, (x - np.median(x)) / x.std(), atol=1e-3)
    wild = sample.encoder.encode({"x": np.array([-1e30, 1e30])})["numbers"]
    np.testing.assert_allclose(table.proportional(wild)[:, 0], [seen.min(), seen.max()])


def test_the_log_link_is_only_for_skewed_labels_that_are_never_negative(counts, table, sample_of):
    assert LogLink.fit(counts) is not None
    assert LogLink.fit(sample_of(table("amount"), "amount")) is None
    rows = table("amount")
    rows["amount"] = np.exp((rows["amount"] - 1000) / 120) - 0.5
    assert LogLink.fit(sample_of(rows, "amount")) is None


def test_dropout_keeps_the_mean_and_changes_its_mask():
    layer, ones = ReadyDropout(0.25, start=0), np.ones((256, 64), np.float32)
    first, second = (layer(ones, training=True).numpy() for _ in range(2))
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert (first != second).any()
    np.testing.assert_array_equal(layer(ones), ones)


def test_without_a_time_limit_the_clock_and_the_workers_change_nothing(trained, table, sample_of):
    estimator = trained("answer")
    sample = sample_of(table(), "answer", folds=2)
    sample = sample.with_ensemble(estimator.ensemble.members, estimator.ensemble.bias)
    history = estimator.run.iterations
    slow = [replace(iteration, seconds=999.0) for iteration in history]
    proposals = [
        TableGenerator().generate(
            adanet.SearchState(sample, each, None, workers, np.random.default_rng(0))
        )
        for each, workers in ((history, 1), (slow, 16))
    ]
    assert len(proposals[0]) == 2 and proposals[0] == proposals[1]


def test_a_short_budget_buys_fewer_steps(table, sample_of):
    sample = sample_of(table(rows=20_000), "answer", folds=5)
    short, long = (
        TableGenerator().generate(
            adanet.SearchState(sample, [], seconds, 1, np.random.default_rng())
        )
        for seconds in (5, 600)
    )
    assert short[0].epochs < long[0].epochs
