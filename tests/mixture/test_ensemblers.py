import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adanet_keras.errors import InputError
from adanet_keras.heads import Binary, MultiClass, Regression
from adanet_keras.mixture import ComplexityRegularized, Mean

KINDS = ["scalar", "vector", "matrix"]
COMPLEXITIES = np.array([1.0, 2.0, 3.0])


def members(oracle, head, kind, seed=0):
    logits, labels = oracle.draw(head, seed, members=3)
    inputs = list(logits.transpose(1, 0, 2).astype("float32"))
    if kind == "matrix":
        rng = np.random.default_rng(seed)
        inputs = [
            np.maximum(each @ rng.normal(size=(head.outputs, units)) + rng.normal(size=units), 0)
            for each, units in zip(inputs, (2, 4, 3), strict=True)
        ]
    return inputs, labels


def as_scalar_members(values, shape):
    """Returns the logits that each entry of a weight adds, [rows, entries, outputs]."""
    basis = np.eye(int(np.prod(shape))).reshape(-1, *shape)
    return np.stack([values @ one if one.ndim == 2 else values * one for one in basis], 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("head", [Binary(), MultiClass(3), Regression(2)], ids=str)
@given(seed=st.integers(0, 2**32 - 1), bias=st.booleans(), nonnegative=st.booleans())
def test_reaches_the_minimum_and_applies_it(oracle, head, kind, seed, bias, nonnegative):
    inputs, labels = members(oracle, head, kind, seed)
    sample_weight = np.random.default_rng(seed).uniform(0, 2, len(labels))
    ensembler = ComplexityRegularized(kind, 0.003, 0.002, bias, nonnegative)
    mixture = ensembler.mix(head, inputs, COMPLEXITIES, labels, sample_weight, [None] * 3)

    shapes = [
        {"scalar": (), "vector": (head.outputs,), "matrix": (each.shape[1], head.outputs)}[kind]
        for each in inputs
    ]
    assert [weight.shape for weight in mixture.weights] == shapes
    expanded = np.hstack(list(map(as_scalar_members, inputs, shapes)))
    penalties = np.repeat(0.003 * COMPLEXITIES + 0.002, [int(np.prod(each)) for each in shapes])
    least = oracle.minimum(head, expanded, labels, penalties, sample_weight, bias, nonnegative)
    assert mixture.converged
    assert mixture.objective == pytest.approx(least, abs=1e-5)
    loss = oracle.loss(head, mixture.apply(inputs), labels, sample_weight)
    assert mixture.loss == pytest.approx(loss, abs=1e-6)
    assert not nonnegative or min(weight.min() for weight in mixture.weights) >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_complex_member_is_pruned_exactly_even_from_a_warm_start(oracle, kind):
    head, ensembler = MultiClass(3), ComplexityRegularized(kind, adanet_lambda=1e-3)
    inputs, labels = members(oracle, head, kind)
    before = ensembler.mix(head, inputs, [0, 0, 0], labels)
    after = ensembler.mix(head, inputs, [1, 1e3, 1], labels, None, before.weights)
    assert before.weights[1].any()
    assert not after.weights[1].any()


@pytest.mark.parametrize("kind", KINDS)
def test_previous_weights_of_any_kind_give_the_same_objective(oracle, kind):
    head, ensembler = MultiClass(3), ComplexityRegularized(kind, adanet_beta=0.01)
    inputs, labels = members(oracle, head, kind)
    previous = [np.array(0.3), np.full((4, 3), 0.1), np.full(3, 0.3)]
    warm = ensembler.mix(head, inputs, COMPLEXITIES, labels, None, previous)
    cold = ensembler.mix(head, inputs, COMPLEXITIES, labels)
    assert warm.objective == pytest.approx(cold.objective, abs=1e-5)


@pytest.mark.parametrize(("warm_start", "expected"), [(True, [0, 2]), (False, [2, 0])])
def test_a_warm_start_keeps_the_member_over_its_twin(warm_start, expected):
    values, ensembler = np.arange(5.0)[:, None], ComplexityRegularized(warm_start=warm_start)
    mixture = ensembler.mix(Regression(), [values] * 2, [1, 1], 2 * values, None, [None, 1.5])
    np.testing.assert_allclose(mixture.weights, expected, atol=1e-8)


def test_dead_and_separating_units_stay_finite():
    labels = np.arange(20) % 2
    layer = np.stack([labels, 1 - labels, 0 * labels, labels], 1)
    mixture = ComplexityRegularized("matrix").mix(Binary(), [layer], [1], labels)
    assert mixture.objective < 1e-6
    assert np.abs(mixture.weights[0]).max() < 100
    assert mixture.weights[0][2] == 0


def test_mean(oracle):
    inputs, labels = members(oracle, MultiClass(3), "scalar")
    mixture = Mean().mix(MultiClass(), inputs, COMPLEXITIES, labels, labels[:, 0], [None] * 3)
    np.testing.assert_allclose(mixture.apply(inputs), np.mean(inputs, 0), atol=1e-6)
    loss = oracle.loss(MultiClass(3), mixture.apply(inputs), labels, labels[:, 0])
    assert (mixture.objective, mixture.penalty) == (pytest.approx(loss), 0)


def test_names_and_what_each_reads():
    ensemblers = [Mean(), *map(ComplexityRegularized, KINDS)]
    assert [each.name for each in ensemblers] == ["mean", *KINDS]
    assert [each.reads for each in ensemblers] == ["logits"] * 3 + ["last_layer"]


@pytest.mark.parametrize(
    "option", [{"weights": "tensor"}, {"adanet_lambda": -1}, {"adanet_beta": np.nan}]
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        ComplexityRegularized(**option)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "mistake",
    [
        {"inputs": []},
        {"inputs": [np.ones((2, 1)), np.ones((3, 1))]},
        {"inputs": [np.full((2, 1), np.nan)]},
        {"complexities": [-1]},
        {"labels": [0, 1, 1]},
        {"previous": [None, None]},
    ],
)
def test_bad_arguments_are_named(kind, mistake):
    good = {"inputs": [np.ones((2, 1))], "complexities": [1], "labels": [0, 1]}
    with pytest.raises(InputError, match=next(iter(mistake))):
        ComplexityRegularized(kind).mix(Binary(), **good | mistake)
