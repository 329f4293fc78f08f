import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import adanet_keras as adanet
from adanet_keras import Config

NAMES = [each.name for each in dataclasses.fields(Config)]
VALUES = st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.text(max_size=4)


@given(st.sampled_from(NAMES), VALUES | st.lists(VALUES, max_size=2))
def test_any_value_is_taken_or_refused_by_name(name, value):
    try:
        config = Config(**{name: value})
    except adanet.InputError as error:
        assert name in str(error) and "Received" in str(error)
    else:
        assert Config().updated(json.loads(json.dumps(dataclasses.asdict(config)))) == config


@pytest.mark.parametrize(
    ("name", "value"),
    [("distillation", 1), ("distillation", 0), ("variant", "Q"), ("folds", True), ("sed", 1)],
)
def test_broken_rules_are_named(name, value):
    with pytest.raises(adanet.InputError, match=name):
        Config().updated({name: value})


def test_values_become_the_options_own_type():
    config = Config(seed=np.int64(3), time_limit=5, variant="P", replay=Path("old"))
    assert json.loads(json.dumps(config.identity()))["seed"] == 3
    assert (config.time_limit, config.variant, config.replay) == (5.0, ("P",), "old")


def test_only_the_budget_and_the_like_may_differ_on_resuming():
    assert Config(time_limit=9, max_iterations=2, quiet=True).identity() == Config().identity()
    assert Config(iteration_steps=9).identity() != Config().identity()


@pytest.mark.parametrize("name", adanet.__all__)
def test_every_public_name_loads(name):
    assert getattr(adanet, name).__name__.endswith(name)
