import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from adanet_keras.errors import InputError
from adanet_keras.heads import Binary, Head, MultiClass, MultiHead, MultiLabel, Regression
from adanet_keras.mixture import solve_mixture

MIXED = MultiHead([MultiClass(3), Regression(), Binary(), MultiClass(2)], [1, 0.5, 2, 3])
HEADS = [Binary(), MultiClass(4), Regression(), Regression(2), MultiLabel(3), MIXED]
every_head = pytest.mark.parametrize("head", HEADS, ids=lambda head: f"{head.task}{head.outputs}")
seeds = st.integers(0, 2**32 - 1)
penalty_lists = st.lists(st.sampled_from([0, 1e-4, 1e-2, 0.1, 2]), min_size=1, max_size=7)
options = st.fixed_dictionaries({"bias": st.booleans(), "nonnegative": st.booleans()})


class LossOnly(Head):
    link = metrics = None


@every_head
@given(seed=seeds, penalties=penalty_lists, options=options, weighted=st.booleans())
def test_agrees_with_scipy(oracle, head, seed, penalties, options, weighted):
    logits, labels = oracle.draw(head, seed, len(penalties))
    rng = np.random.default_rng(seed)
    logits *= rng.choice([1, 1, -1, 3], (len(penalties), 1))
    sample_weight = rng.integers(0, 4, len(labels)) if weighted else None
    problem = {"penalties": penalties, "sample_weight": sample_weight, **options}
    solution = solve_mixture(logits, labels, head, **problem)

    assert solution.converged
    least = oracle.minimum(head, logits, labels, **problem)
    assert solution.objective == pytest.approx(least, abs=1e-8)
    loss = oracle.loss(head, solution.weights @ logits + solution.bias, labels, sample_weight)
    assert solution.loss == pytest.approx(loss, abs=1e-12)
    assert solution.penalty == pytest.approx(np.abs(solution.weights) @ penalties)
    assert options["bias"] or not solution.bias.any()
    assert not options["nonnegative"] or (solution.weights >= 0).all()


@every_head
@given(seed=seeds, penalties=penalty_lists, options=options)
def test_duplicate_scaled_constant_and_zero_members(oracle, head, seed, penalties, options):
    logits, labels = oracle.draw(head, seed, members=2)
    a, b = logits[:, 0], logits[:, 1]
    pool = np.stack([a, a, b, -2 * a, a + b, np.ones_like(a), np.zeros_like(a)], 1)
    logits = pool[:, np.random.default_rng(seed).permutation(7)[: len(penalties)]]
    solution = solve_mixture(logits, labels, head, penalties, **options)
    assert solution.converged
    assert np.abs(solution.weights).max() < 100
    least = oracle.minimum(head, logits, labels, penalties, **options)
    assert solution.objective == pytest.approx(least, abs=1e-8)


@pytest.mark.parametrize("head", [Binary(), MultiClass(4), Regression()], ids=str)
@pytest.mark.parametrize("bias", [False, True])
def test_a_perfect_member_gets_a_finite_weight(oracle, head, bias):
    logits, labels = oracle.draw(head)
    perfect = np.eye(4)[labels[:, 0].astype(int)] if head.outputs == 4 else labels
    logits[:, 1] = perfect - 0.5 * (head == Binary())
    solution = solve_mixture(logits, labels, head, np.zeros(4), bias=bias)
    assert solution.converged
    assert solution.objective < 1e-9
    assert np.abs(solution.weights).max() < 100


def test_known_minimum_with_an_exact_zero():
    # Orthogonal members: each weight is its least-squares value, shrunk by its penalty.
    solution = solve_mixture(np.eye(2)[:, :, None], [3, -0.25], Regression(), [1, 0.5])
    assert solution.weights[0] == pytest.approx(2)
    assert solution.weights[1] == 0


@given(seed=seeds, scales=st.sampled_from([(1, 1, 1), (1, 0.7, -1.3)]))
def test_copies_that_differ_at_most_by_rounding_are_left_at_zero(oracle, seed, scales):
    logits, labels = oracle.draw(Binary(), seed, members=1)
    copies = (logits * np.array(scales)[:, None]).astype("float32")
    solution = solve_mixture(copies, labels, Binary(), [0, 0, 0])
    assert solution.converged
    assert np.count_nonzero(solution.weights) == 1


@given(members=st.floats(-12, 12), label=st.floats(-12, 12))
def test_units_do_not_matter(oracle, members, label):
    logits, labels = oracle.draw(Regression())
    plain = solve_mixture(logits, labels, Regression(), np.zeros(4), bias=True)
    units = 10.0 ** (members * np.array([1, 0, -1, 0.5]))
    logits, labels = logits * units[:, None], labels * 10**label
    scaled = solve_mixture(logits, labels, Regression(), np.zeros(4), bias=True)
    assert scaled.converged
    np.testing.assert_allclose(scaled.weights * units / 10**label, plain.weights, atol=1e-6)


@pytest.mark.parametrize("start", [-1e6, -1, 0.2, 1e6])
def test_any_start_reaches_the_minimum(oracle, start):
    logits, labels = oracle.draw(Binary())
    problem = logits, labels, Binary(), np.full(4, 0.01)
    cold = solve_mixture(*problem, nonnegative=True)
    warm = solve_mixture(*problem, nonnegative=True, initial=np.full(4, start))
    np.testing.assert_allclose(warm.weights, cold.weights, atol=1e-6)
    assert solve_mixture(*problem, nonnegative=True, initial=cold.weights).steps == 0


def test_says_when_it_did_not_converge(oracle):
    problem = *oracle.draw(Binary()), Binary(), np.zeros(4)
    short = solve_mixture(*problem, max_steps=1)
    assert (short.converged, short.steps) == (False, 1)
    assert short.residual > 1e-3
    assert short.objective < np.log(2)
    impossible = solve_mixture(*problem, tolerance=0)
    assert not impossible.converged
    assert impossible.steps < 100


def test_many_classes_and_rows_take_few_steps(oracle):
    logits, labels = oracle.draw(MultiClass(200), members=3, rows=700)
    solution = solve_mixture(logits, labels[:, 0].astype(int), MultiClass(), [0, 0, 0], bias=True)
    assert solution.converged
    assert solution.steps < 40


@pytest.mark.parametrize("sampled_weight", [1, 0])
def test_a_start_from_a_sample_of_many_rows_changes_no_result(oracle, sampled_weight):
    logits, labels = oracle.draw(Binary(), members=3, rows=33_000)
    sampled = np.arange(33_000) % 16 == 0
    logits[sampled, 0] = 2 * labels[sampled] - 1  # The sample misleads about this member.
    problem = {"penalties": [1e-3] * 3, "sample_weight": np.where(sampled, sampled_weight, 1)}
    least = oracle.minimum(Binary(), logits, labels, **problem)
    solution = solve_mixture(logits, labels, Binary(), **problem)
    assert solution.objective == pytest.approx(least, abs=1e-8)


def test_plain_labels_and_one_row():
    solution = solve_mixture([[[1.0]]], [True], Binary(), [0.25])
    assert solution.weights == pytest.approx([np.log(3)])


def test_a_users_head_is_traced_once_and_solved_exactly(oracle):
    calls = []

    class Softmax(LossOnly):
        outputs = 3

        def loss(self, logits, labels):
            calls.append(logits)
            truth = tf.gather(logits, tf.cast(labels[:, 0], tf.int32), batch_dims=1)
            return tf.reduce_logsumexp(logits, 1) - truth

    head, counts = Softmax(), set()
    for members, flag in (2, False), (5, True):
        logits, labels = oracle.draw(MultiClass(3), members=members, rows=40 * members)
        problem = {"penalties": np.full(members, 0.01), "bias": flag, "nonnegative": flag}
        solution = solve_mixture(logits, labels, head, **problem)
        least = oracle.minimum(MultiClass(3), logits, labels, **problem)
        assert solution.objective == pytest.approx(least, abs=1e-8)
        assert solution.steps < 10
        counts.add(len(calls))
    assert len(counts) == 1


def test_a_loss_with_no_curvature_at_the_start():
    class Huber(LossOnly):
        def loss(self, logits, labels):
            error = tf.abs(logits - labels)[:, 0]
            return tf.where(error < 1, error**2 / 2, error - 0.5)

    solution = solve_mixture(np.ones((3, 1, 1)), [50, 50, 900], Huber(), [0])
    assert solution.converged
    assert solution.weights == pytest.approx([50.5])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"logits": np.ones((2, 2))}, "rows, members, outputs"),
        ({"logits": np.ones((2, 0, 1))}, "none of them zero"),
        ({"logits": np.ones((2, 2, 2))}, "1 logit"),
        ({"logits": np.full((2, 2, 1), np.nan)}, "finite"),
        ({"logits": np.full((2, 2, 1), -np.inf)}, "finite"),
        ({"labels": [0, 1, 1]}, "2 rows"),
        ({"labels": [-1, 1]}, "from 0 to 1. Received: -1"),
        ({"labels": [0.5, 1]}, "whole numbers"),
        ({"labels": ["no", "yes"]}, "numbers"),
        ({"labels": [0, None]}, "finite"),
        ({"head": Binary}, "such as Binary"),
        ({"penalties": [0]}, "shape"),
        ({"penalties": [0, -1]}, "negative"),
        ({"sample_weight": [0, 0]}, "positive"),
        ({"sample_weight": [1, -1]}, "negative"),
        ({"initial": [np.nan, 0]}, "finite"),
        ({"tolerance": -1}, "negative"),
        ({"max_steps": 1.5}, "integer"),
    ],
)
def test_mistakes_are_named(mistake, message):
    good = {"logits": np.ones((2, 2, 1)), "labels": [0, 1], "head": Binary(), "penalties": [0, 0]}
    with pytest.raises(InputError, match=message):
        solve_mixture(**good | mistake)
