import numpy as np
import pytest

import adanet_keras as adanet

SMALL = adanet.Recipe(steps=40, batch_size=32, learning_rate=0.03)


def search(folder, rows, variant="", **options):
    generator = adanet.Paper(8, first_depth=2, recipe=SMALL, variant=variant)
    options = {"force_grow": True, "quiet": True, "adanet_lambda": 1e-5} | options
    return adanet.Estimator(folder, generator=generator, **options).train(rows, "answer")


def links(member):
    return [name for name in member.reads if ".hidden" in name]


@pytest.fixture(scope="module")
def grown(table, tmp_path_factory):
    return search(tmp_path_factory.mktemp("paper"), table(), max_iterations=3)


def test_two_candidates_follow_the_last_members_depth(grown):
    depth = 2
    for iteration in grown.run.iterations:
        layers = {report.name: report.settings["layers"] for report in iteration.candidates}
        assert list(layers.values()) == [depth, depth + 1]
        depth = layers[iteration.kept[0]]


def test_each_layer_reads_the_layer_below_in_every_earlier_member(grown):
    *earlier, last = grown.ensemble.members
    below = len(last.hidden) - 1
    assert len(earlier) == 2
    assert set(links(last)) == {name for member in earlier for name in member.hidden[:below]}


def test_each_top_unit_has_a_weight_and_f_is_the_training_rows_objective(table, tmp_path):
    rows = table()
    generator = adanet.Paper(8, recipe=SMALL)
    estimator = adanet.Estimator(tmp_path, generator=generator, adanet_lambda=1e-3, adanet_beta=0)
    estimator.train(rows, "answer", validation=table(seed=1), max_iterations=1, quiet=True)
    (member,) = estimator.ensemble.members
    assert member.weight.shape == (8, 1)
    penalty = 1e-3 * member.complexity * np.abs(member.weight).sum()
    objective = estimator.evaluate(rows)["log_loss"] + penalty
    assert estimator.summary()["objective"] == pytest.approx(objective, rel=1e-4)


def test_a_candidate_starts_from_the_fixed_ensembles_loss(table, tmp_path):
    search(tmp_path, table(), max_iterations=1)
    first, second = search(tmp_path, table(), max_iterations=2).run.iterations
    assert second.candidates[0].training_loss < 1.5 * first.loss + 0.02


def test_a_linked_ensemble_reloads_as_stock_layers(grown, table):
    test = table(seed=1)
    assert adanet.Estimator.load(grown.model_dir).evaluate(test) == grown.evaluate(test)
    assert "adanet_keras" not in grown.model.to_json()


def test_p_links_to_the_previous_member_and_d_drops_links_in_training_only(table, tmp_path):
    estimator = search(tmp_path, table(), "PD", max_iterations=3)
    _, previous, last = estimator.ensemble.members
    assert links(last) == list(previous.hidden[: len(last.hidden) - 1])
    inputs = [np.ones((4, *each.shape[1:]), each.dtype) for each in last.model.inputs]
    np.testing.assert_array_equal(last.model(inputs)[-1], last.model(inputs)[-1])
    assert not np.array_equal(*(last.model(inputs, training=True)[-1] for _ in range(2)))


def test_r_shrinks_a_candidates_output_weights_as_it_trains(table, tmp_path):
    def size(variant):
        options = {"complexity": "depth", "adanet_lambda": 0.2, "max_iterations": 1}
        estimator = search(tmp_path / f"run{variant}", table(), variant, **options)
        return np.abs(estimator.ensemble.members[0].model.get_weights()[-2]).sum()

    assert size("R") < size("") / 2


def test_by_name_it_learns_and_stops_when_f_does_not_fall(table, tmp_path):
    estimator = adanet.Estimator(
        tmp_path, generator="paper", layer_size=16, quiet=True, adanet_beta=0.01
    )
    *growing, last = estimator.train(table("grade"), "grade").run.iterations
    assert all(iteration.kept for iteration in growing) and not last.kept
    assert estimator.evaluate(table("grade", seed=1))["accuracy"] > 0.75


@pytest.mark.parametrize("arguments", [{"variant": "X"}, {"layer_size": 0}, {"link_dropout": 1}])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(adanet.InputError, match=next(iter(arguments))):
        adanet.Paper(**arguments)
