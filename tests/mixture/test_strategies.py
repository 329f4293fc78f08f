import pytest

from adanet_keras.mixture import All, Grow, Solo


@pytest.mark.parametrize(
    ("strategy", "name", "expected"),
    [(Grow(), "grow", ["abx", "aby"]), (Solo(), "solo", ["x", "y"]), (All(), "all", ["abxy"])],
)
def test_ensembles(strategy, name, expected):
    assert strategy.name == name
    assert strategy.ensembles("ab", "xy") == [tuple(each) for each in expected]
    assert strategy.ensembles("ab", "") == []
