import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adanet_keras.data.folds import make_folds
from adanet_keras.errors import InputError


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 999), st.integers(1, 6), st.booleans(), st.booleans())
def test_no_fold_leaks(train, seed, count, grouped, timed):
    rng = np.random.default_rng(seed)
    group, time = rng.integers(0, 30, 80), rng.integers(0, 25, 80)
    data = train(
        {"x": rng.normal(size=80), "g": group, "t": time, "y": rng.integers(0, 3, 80)},
        group_by="g" if grouped else None,
        time_column="t" if timed else None,
    )
    folds = make_folds(data, count, seed)
    held = np.concatenate([fold.held_out for fold in folds])
    assert len(folds) <= count and len(set(held)) == len(held)
    for fold in folds:
        assert len(fold.train) and len(fold.held_out) and not {*fold.train} & {*fold.held_out}
        assert not grouped or not {*group[fold.train]} & {*group[fold.held_out]}
        assert not timed or time[fold.train].max() < time[fold.held_out].min()


@pytest.mark.parametrize(("count", "per_fold"), [(5, [200, 1]), (1, [100, 1])])
def test_classes_are_spread_and_a_lone_one_is_trained_on(count, per_fold, train):
    labels = np.repeat([0, 1, 2], [1000, 5, 1])
    data = train(np.arange(len(labels)) % 9, labels)
    folds = make_folds(data, count, 0)
    assert [np.bincount(labels[fold.held_out]).tolist() for fold in folds] == [per_fold] * count
    assert np.array_equal(folds[0].held_out, make_folds(data, count, 0)[0].held_out)
    assert not np.array_equal(folds[0].held_out, make_folds(data, count, 1)[0].held_out)


def test_few_groups_give_fewer_folds_and_one_gives_none(frame, train):
    assert len(make_folds(train(frame.assign(g=frame.index % 3), group_by="g"), 5, 0)) == 3
    with pytest.raises(InputError, match="--group_by"):
        make_folds(train(frame.assign(g=1), group_by="g"), 5, 0)


def test_a_time_column_needs_times(frame, train):
    with pytest.raises(InputError, match="every row"):
        train(frame, time_column="sold")
    with pytest.raises(InputError, match="dates or numbers"):
        train(frame, time_column="town")
