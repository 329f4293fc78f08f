import numpy as np
import pytest
import tensorflow as tf

from adanet_keras import Adamax, InputError

BAD = {
    "learning_rate": [-0.1, None],
    "beta_1": [-0.1, 1.0, 1 - 1e-12, None, [0.9, 0.9]],
    "beta_2": [-0.1, 1.0],
    "epsilon": [0.0, -1e-7, 1e-50],
    "weight_decay": [-0.1, True],
    "clipnorm": [0.0],
    "clipvalue": [-1.0],
    "global_clipnorm": [0.0],
    "use_ema": [2],
    "ema_momentum": [1.1],
    "ema_overwrite_frequency": [0, 1.5],
    "loss_scale_factor": [0.0],
    "gradient_accumulation_steps": [1, 2.5],
    "lazy": [None],
    "no_such_option": [],
}


@pytest.mark.parametrize("name", BAD)
def test_bad_values_are_refused_by_name(name):
    for value in [*BAD[name], float("nan"), float("inf"), "0.5"]:
        with pytest.raises(InputError, match=name):
            Adamax(**{name: value})


def test_two_clippings_are_refused():
    with pytest.raises(InputError, match="clipvalue=2"):
        Adamax(clipnorm=1, clipvalue=2)


def test_any_kind_of_number_is_stored_as_a_plain_one():
    config = Adamax(
        1, tf.constant(0.5), np.float32(0), gradient_accumulation_steps=np.int8(2)
    ).get_config()
    values = [
        config[k] for k in ("learning_rate", "beta_1", "beta_2", "gradient_accumulation_steps")
    ]
    assert repr(values) == "[1.0, 0.5, 0.0, 2]"
