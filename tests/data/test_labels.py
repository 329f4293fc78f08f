import json

import numpy as np
import pandas as pd
import pytest

from adanet_keras.data.schema import Schema
from adanet_keras.errors import InputError

RNG = np.random.default_rng(0)


@pytest.fixture
def labelled(train):
    return lambda y, **options: train(np.arange(len(y)) % 7, y, **options)


def decoded(data):
    stored = Schema.from_json(json.loads(json.dumps(data.schema.to_json())))
    assert stored == data.schema
    return stored.targets[0].decode(data.examples.labels[:, 0]).tolist()


@pytest.mark.parametrize(
    "classes",
    [["b", "a"], [True, False], [70, -1, 5], [1.0, 0.0], ["1", "0"], ["+", "-"], ["None", "Mild"]],
    ids=str,
)
@pytest.mark.parametrize("convert", [list, np.array, pd.array, pd.Categorical])
def test_labels_come_back_in_their_type(classes, convert, labelled):
    back = decoded(labelled(convert(classes * 20)))
    assert back == classes * 20 and type(back[0]) is type(classes[0])


@pytest.mark.parametrize(
    "words",
    [["1", "0"], ["1.0", "2.0"], ["01", "1"], ["TRUE", "FALSE"], ["True", "False"]],
    ids=str,
)
def test_labels_from_a_file_come_back_in_their_spelling(words, write, train):
    path = write("x,y\n" + "".join(f"{i},{word}\n" for i, word in enumerate(words * 3)))
    assert list(map(str, decoded(train(path)))) == words * 3


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (RNG.integers(1, 6, 100), "multiclass"),
        (RNG.integers(0, 200, 4000), "multiclass"),
        (RNG.poisson(6, 1000), "regression"),
        (RNG.integers(50, 900, 20), "regression"),
        (RNG.choice([0.5, 1.5, 2.25], 100), "regression"),
        (np.arange(1001) == 0, "binary"),
    ],
)
def test_the_task_follows_from_the_label(labels, task, labelled):
    assert labelled(labels).schema.targets[0].task == task


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (0, 1e300)])
def test_extreme_targets_keep_their_detail(offset, scale, labelled):
    noise = RNG.normal(size=50)
    data = labelled(offset + scale * noise)
    assert data.examples.labels.std() == pytest.approx(1)
    np.testing.assert_allclose((np.array(decoded(data)) - offset) / scale, noise, atol=1e-5)


def test_rows_without_a_label_are_counted_and_a_lone_class_is_kept(labelled):
    data = labelled(pd.array([1, 2, None, 1, 2, None, 9, 1], "Int64"))
    assert decoded(data) == [1, 2, 1, 2, 9, 1]
    assert data.notes == ("Left out 2 row(s) with no label.",)


def test_several_labels_are_several_targets(frame, train, labelled, read):
    data = train(frame, ["y", "rooms"])
    assert [target.task for target in data.schema.targets] == ["binary", "regression"]
    np.testing.assert_array_equal(read(frame, data, labelled=True).labels, data.examples.labels)
    one_hot = np.eye(3)[[0, 1, 2, 1]]
    assert len(labelled(one_hot, task="multilabel").schema.targets) == 3
    assert decoded(labelled(one_hot, task="multiclass")) == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("labels", "task", "message"),
    [
        (["a"] * 4, None, "only one class, 'a'"),
        ([None] * 4, None, "no label in any row"),
        ([1, 2, 3, 1], "binary", "exactly two classes"),
        (["a", "b", "a"], "regression", "must hold numbers"),
        ([2, 2, 2], "regression", "two different values"),
        ([f"c{i}" for i in range(30)], None, "classes that repeat"),
        ([f"c{i}" for i in range(10_001)] * 2, None, "at most 10,000 classes"),
    ],
)
def test_unusable_labels_are_refused(labels, task, message, labelled):
    with pytest.raises(InputError, match=message):
        labelled(labels, task=task)


def test_evaluation_names_a_class_it_has_never_seen(frame, train, read):
    with pytest.raises(InputError, match="Received: 'rich'"):
        read(frame.assign(y="rich"), train(frame), labelled=True)
