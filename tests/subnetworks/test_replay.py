import keras
import pytest

import adanet_keras as adanet


def designs(estimator):
    reports = {r.name: r for iteration in estimator.run.iterations for r in iteration.candidates}
    return [reports[member.name].settings for member in estimator.run.members]


def test_the_default_search_replays_its_members_on_new_data(trained, table, tmp_path):
    source = trained("answer")
    replayed = adanet.Estimator(tmp_path, replay=source.model_dir, folds=1, quiet=True)
    (iteration,) = replayed.train(table("amount", seed=2), "amount").run.iterations
    assert [report.settings for report in iteration.candidates] == designs(source)
    assert replayed.evaluate(table("amount", seed=1))["r2"] > 0.8


@pytest.fixture(scope="module")
def linked(table, tmp_path_factory):
    options = {"layer_size": 8, "variant": ["D", "R"], "iteration_steps": 30, "force_grow": True}
    estimator = adanet.Estimator(tmp_path_factory.mktemp("linked"), generator="paper", **options)
    # A price that falls with depth makes the deeper, linked candidates win.
    estimator = adanet.Estimator(
        estimator.model_dir, config=estimator.config, complexity=lambda b, m, c: 20.0**-b.layers
    )
    return estimator.train(table(), "answer", max_iterations=2, adanet_lambda=10, quiet=True)


def test_links_and_options_are_replayed_and_so_is_a_replay(linked, table, tmp_path):
    source = linked
    assert any(".hidden" in name for name in source.run.members[-1].reads)
    for name in ("first", "second"):
        replayed = adanet.Estimator(tmp_path / name, replay=source.model_dir, quiet=True)
        source = replayed.train(table(seed=2), "answer")
        assert designs(replayed) == designs(linked)
        assert [m.reads for m in replayed.run.members] == [m.reads for m in linked.run.members]
        assert [[r.steps for r in each.candidates] for each in replayed.run.iterations] == [
            [30]
        ] * 2
        assert replayed.ensemble.members[0].weight.shape == (8, 1)


def test_a_pool_replays_with_the_same_pool_only(table, tmp_path):
    def estimator(name, **options):
        return adanet.Estimator(tmp_path / name, iteration_steps=20, quiet=True, **options)

    pool = adanet.Pool([lambda: keras.Sequential([keras.layers.Dense(1, "sigmoid")])])
    source = estimator("a", generator=pool, max_iterations=1).train(table(), "answer")
    with pytest.raises(adanet.InputError, match="the generator that found the run"):
        estimator("b", replay=source.model_dir).train(table(), "answer")
    replayed = estimator("b", generator=pool, replay=source.model_dir).train(table(), "answer")
    assert designs(replayed) == designs(source)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"replay": "nowhere"}, "nowhere"),
        ({"layer_size": 4}, "layer_size"),
        ({"max_iterations": 1}, "every member"),
        ({"generator": "simple_dnn"}, "paper"),
    ],
)
def test_options_that_a_replay_cannot_use_are_refused(linked, table, tmp_path, options, cause):
    with pytest.raises(adanet.InputError, match=cause):
        adanet.Estimator(tmp_path, **{"replay": linked.model_dir} | options).train(
            table(), "answer"
        )
