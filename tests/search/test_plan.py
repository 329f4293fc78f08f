import pytest

import adanet_keras as adanet
from adanet_keras.mixture import Mean
from adanet_keras.search.plan import Parts, Plan


@pytest.fixture(scope="module")
def plan(sample_of, table):
    encoder = sample_of(table(), "answer").encoder
    return lambda parts=None, rows=10_000, cores=1, **options: Plan.make(
        adanet.Config(**options), parts or Parts(), encoder, rows, workers=cores
    )


def test_the_papers_habits_and_options_over_them(plan):
    usual = plan(generator="paper", layer_size=7, variant=["R", "P"])
    assert (usual.generator.layer_size, usual.generator.variant) == (7, ("P", "R"))
    assert usual.habits.solve_on == "training"
    assert usual.complexity == adanet.Rademacher(last_layer=True)
    changed = plan(generator="paper", ensembler="scalar", solve_on="held_out", adanet_lambda=0)
    assert changed.complexity == adanet.Rademacher(last_layer=False)
    assert (changed.ensemblers[0].weights, changed.ensemblers[0].adanet_lambda) == ("scalar", 0)


@pytest.mark.parametrize(
    ("given", "folds"),
    [
        ({"time_limit": 10}, 1),
        ({"time_limit": 10, "cores": 4}, 5),
        ({"time_limit": 10, "rows": 1000}, 5),
        ({"time_limit": 10, "folds": 3}, 3),
        ({"time_limit": 30}, 5),
        ({"rows": 100_000}, 5),
    ],
)
def test_a_short_search_on_many_rows_and_few_cores_gets_one_split(plan, given, folds):
    assert plan(**given).habits.folds == folds


@pytest.mark.parametrize(
    ("label", "rows", "options", "bias"),
    [
        ("grade", 1000, {"folds": 1}, False),
        ("grade", 10_000, {"folds": 1}, True),
        ("grade", 1000, {}, True),
        ("grade", 1000, {"folds": 1, "ensembler": "matrix"}, True),
        ("answer", 1000, {"folds": 1}, True),
    ],
)
def test_one_small_split_fits_no_bias_for_each_class(sample_of, table, label, rows, options, bias):
    encoder = sample_of(table(label), label).encoder
    assert Plan.make(adanet.Config(**options), Parts(), encoder, rows).ensemblers[0].bias == bias


def test_complexity_costs_more_on_the_training_rows(plan):
    assert plan().ensemblers[0].adanet_lambda == 0.5 / 10_000
    assert plan(solve_on="training").ensemblers[0].adanet_lambda == 0.3 / 100


@pytest.mark.parametrize(
    "options", [{"distillation": 0.5}, {"ensembler": "matrix"}, {"solve_on": "training"}]
)
def test_what_reads_members_on_training_rows_gets_one_split(plan, options):
    assert plan().habits.folds > 1 and plan(**options).habits.folds == 1
    with pytest.raises(adanet.InputError, match="folds=1"):
        plan(folds=3, **options)


@pytest.mark.parametrize(
    ("parts", "options", "cause"),
    [
        (None, {"layer_size": 8}, "layer_size needs generator=paper or simple_dnn"),
        (None, {"generator": "simple_dnn", "variant": "P"}, "variant needs"),
        (Parts(generator=adanet.Paper()), {"variant": "P"}, "variant needs"),
        (Parts(generator=adanet.Paper()), {"generator": "simple_dnn"}, "not both"),
        (Parts(ensemblers=[Mean()]), {"adanet_beta": 0.1}, "adanet_beta needs"),
        (None, {"ensembler": "mean", "adanet_lambda": 0.1}, "adanet_lambda needs"),
        (None, {"generator": "paper", "variant": "R", "ensembler": "mean"}, "Variant R"),
        (None, {"complexity": "rademacher"}, "Dense layers"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(plan, parts, options, cause):
    with pytest.raises(adanet.InputError, match=cause):
        plan(parts, **options)


def test_equal_objects_describe_themselves_alike():
    def identity(size):
        return Parts(generator=adanet.Paper(size), complexity=lambda *_: 1).identity()

    assert identity(8) == identity(8) != identity(9)
