import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import adanet_keras as adanet
from tests.tiny import Rounds, Tiny

DIVERGING = Tiny("wild", recipe=adanet.Recipe(steps=40, learning_rate=1e30))
WEAK = Tiny("weak", 1, adanet.Recipe(steps=1, learning_rate=1e-6))


class Contrary(Tiny):
    def loss(self, sample):
        return lambda logits, labels: sample.head.loss(-logits, labels)


def search(folder, rows, *rounds, label="amount", **options):
    estimator = adanet.Estimator(folder, generator=Rounds(rounds), quiet=True, **options)
    return estimator.train(rows, label)


def test_the_lowest_f_wins_and_a_diverged_candidate_is_dropped(table, tmp_path):
    estimator = search(tmp_path, table("amount"), (WEAK, DIVERGING, Tiny()), max_iterations=1)
    (iteration,) = estimator.run.iterations
    weak, wild, tiny = iteration.candidates
    assert "diverged" in wild.dropped and wild.objective is None
    assert iteration.kept == (tiny.name,) and iteration.objective == tiny.objective < weak.objective


def test_a_first_iteration_with_no_survivor_is_an_error(table, tmp_path):
    with pytest.raises(adanet.InputError, match="diverged"):
        search(tmp_path / "run", table("amount"), (DIVERGING,))
    assert not (tmp_path / "run").exists()


def test_running_out_of_memory_is_our_error(table, tmp_path):
    class Greedy(Tiny):
        def build(self, context):
            np.empty(2**60, np.uint8)

    with pytest.raises(adanet.InputError, match="memory"):
        search(tmp_path, table("amount"), (Greedy(),))


def test_a_member_without_weight_leaves_and_the_search_stops_by_itself(table, tmp_path):
    brief = Tiny("brief", 2, adanet.Recipe(steps=3))
    good = Tiny("good", 32, adanet.Recipe(steps=200, learning_rate=0.03))
    estimator = search(tmp_path, table("amount"), (brief,), (good,), (WEAK,), adanet_beta=0.3)
    assert [member.name for member in estimator.run.members] == ["t2_good"]
    assert [bool(each.kept) for each in estimator.run.iterations[1:]] == [True, False, False]
    assert {path.stem for path in (tmp_path / "members").iterdir()} == {"t2_good"}


def test_a_hopeless_candidate_stops_after_one_fold(table, tmp_path):
    rows = table("amount", rows=3000)
    contrary = Contrary(recipe=adanet.Recipe(steps=40, learning_rate=0.05, screen=True))
    estimator = search(tmp_path, rows, (Tiny(),), (contrary,), max_iterations=2, folds=3)
    (weak,) = estimator.run.iterations[1].candidates
    assert "first fold" in weak.dropped and len(weak.fold_losses) == 1


def test_force_grow_adds_a_member_every_iteration(table, tmp_path):
    estimator = search(
        tmp_path, table("amount"), (Tiny(),), (WEAK,), max_iterations=4, force_grow=True
    )
    assert len(estimator.summary()["members"]) == 4


def test_with_no_member_worth_its_price_the_model_is_its_bias(table, tmp_path):
    search(tmp_path, table("amount"), (Tiny(),), max_iterations=1, adanet_beta=100)
    estimator = adanet.Estimator.load(tmp_path)
    assert estimator.summary()["members"] == []
    predictions = estimator.predict(table("amount"))
    assert len(predictions) == 240 and np.ptp(predictions) == 0 and 900 < predictions[0] < 1100


def test_a_time_limit_cuts_endless_training_short_and_keeps_the_result(table, tmp_path):
    endless = Tiny(recipe=adanet.Recipe(steps=10**12, learning_rate=0.05))
    estimator = search(tmp_path, table("amount"), (endless,), time_limit=1.5, folds=2)
    assert 0 < estimator.run.iterations[0].candidates[0].steps < 10**7
    assert np.isfinite(estimator.predict(table("amount"))).all()


def test_workers_and_resuming_do_not_change_the_default_search(trained, table, tmp_path):
    for iterations, workers in ((1, 3), (2, 1)):
        estimator = adanet.Estimator(tmp_path, folds=2, workers=workers, quiet=True)
        estimator.train(table(), "answer", max_iterations=iterations)
    expected = trained("answer").predict_proba(table(seed=1))
    np.testing.assert_array_equal(estimator.predict_proba(table(seed=1)), expected)


def test_ctrl_c_leaves_the_ensemble_so_far(table, tmp_path):
    class Interrupter(adanet.Listener):
        stored = False

        def committed(self, iteration, candidates):
            self.stored = True

        def ticked(self, seconds):
            if self.stored:
                raise KeyboardInterrupt

    endless = Tiny(recipe=adanet.Recipe(steps=10**12))
    estimator = adanet.Estimator(tmp_path, generator=Rounds(((Tiny(),), (endless,))), quiet=True)
    with pytest.raises(KeyboardInterrupt):
        estimator.train(table("amount"), "amount", listeners=[Interrupter()])
    assert estimator.evaluate(table("amount"))["r2"] > 0.3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9)])
def test_labels_of_any_size_keep_their_precision(table, tmp_path, offset, scale):
    rows = table("amount")
    rows["amount"] = offset + scale * (rows["amount"] - 1000) / 50
    estimator = search(tmp_path, rows, (Tiny(),), max_iterations=1)
    assert np.corrcoef(estimator.predict(rows), rows["amount"])[0, 1] > 0.7


@pytest.mark.filterwarnings("ignore")
def test_a_rare_class_and_a_class_with_one_row_are_kept(table, tmp_path):
    rows = table(rows=10_000).assign(answer="common")
    rows.loc[rows["size (cm)"].nlargest(10).index, "answer"] = "rare"
    rows.loc[0, "answer"] = "single"
    estimator = adanet.Estimator(tmp_path, quiet=True, folds=2)
    probabilities = estimator.train(rows, "answer", max_iterations=1).predict_proba(rows)
    assert estimator.classes == ("common", "rare", "single")
    assert probabilities[rows["answer"] == "rare", 1].mean() > 3 * probabilities[:, 1].mean()
    assert probabilities[0, 2] > 1e-8


CELLS = (
    st.floats(),
    st.integers(-3, 3) | st.none(),
    st.sampled_from(["a", "b", "None", "", "=1", None]),
    st.booleans(),
    st.dates(pd.Timestamp.min.date().replace(year=1700), pd.Timestamp.max.date()) | st.none(),
)


@st.composite
def frames(draw):
    rows = draw(st.integers(2, 24))
    names = draw(st.lists(st.text("ab/ .é", min_size=1, max_size=3), min_size=1, max_size=4))
    column = st.sampled_from(CELLS).flatmap(lambda c: st.lists(c, min_size=rows, max_size=rows))
    return pd.DataFrame({name: draw(column) for name in (*names, "label")})


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=20, phases=[Phase.generate], suppress_health_check=[HealthCheck.too_slow])
@given(frames())
def test_any_small_frame_trains_or_gets_our_error(tmp_path_factory, frame):
    estimator = adanet.Estimator(tmp_path_factory.mktemp("any"), quiet=True, folds=2)
    try:
        estimator.train(frame, "label", max_iterations=1)
    except adanet.InputError:
        assert not any(estimator.model_dir.iterdir())
        return
    outputs = estimator.predict_proba(frame) if estimator.classes else estimator.predict(frame)
    assert len(outputs) == len(frame) and np.isfinite(outputs).all()


@pytest.mark.parametrize(("doubt", "kept"), [(0, True), (0.5, False)])
def test_each_candidate_tried_raises_the_gain_that_a_later_one_needs(table, tmp_path, doubt, kept):
    class Doubting(Rounds):
        def habits(self, encoder, rows, time_limit):
            return adanet.Habits(doubt=doubt)

    generator = Doubting(((WEAK, WEAK), (Tiny(),)))
    estimator = adanet.Estimator(tmp_path, generator=generator, quiet=True)
    first, second = estimator.train(table("amount"), "amount", max_iterations=2).run.iterations
    assert second.candidates[0].objective < first.objective
    assert bool(second.kept) == kept
