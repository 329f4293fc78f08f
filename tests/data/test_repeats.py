import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adanet_keras.data import cells as cells_module
from adanet_keras.data.assembly import join_cells
from adanet_keras.data.cells import Cells
from adanet_keras.data.repeats import Repeats

WORDS = [["1", "2.5", "-3e2"], ["2020-01-02", "2021-03-04 05:06:07"], ["7", " é ", "a,b"]]
parts = st.sampled_from(WORDS).flatmap(
    lambda words: st.lists(
        st.lists(st.sampled_from([None, *words]), min_size=1, max_size=12), min_size=1, max_size=3
    )
)


def answers(cells):
    casts = [cells.cast(kind) for kind in (pa.float64(), pa.timestamp("us"))]
    return (
        [cells.words[code] for code in cells.codes],
        dict(zip(cells.words, cells.counts, strict=True)),
        [None if each is None else list(map(str, each)) for each in casts],
        cells.take(np.array([len(cells) - 1])).words,
        (cells.last(), cells.matches("[.,]"), cells.size, cells.content()),
    )


@given(parts, st.lists(st.booleans(), min_size=3, max_size=3), st.sampled_from([0, 100]))
def test_repeats_answer_as_their_text_does_however_they_are_joined(parts, coded, many_rows):
    arrays = [pa.array(part, pa.string()) for part in parts]
    mixed = [
        Repeats.of(array.dictionary_encode()) if is_coded else Cells(array)
        for array, is_coded in zip(arrays, coded, strict=False)
    ]
    expected = answers(join_cells([Cells(array) for array in arrays]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells_module, "MANY_ROWS", many_rows)
        assert answers(pickle.loads(pickle.dumps(join_cells(mixed)))) == expected


@pytest.mark.parametrize("count", [255, 256, 257, 70_000])
def test_codes_widen_as_later_parts_bring_new_words(count):
    words = [None, *map(str, range(count - 1))]
    halves = words[: count // 2], words[count // 2 :]
    joined = join_cells([Repeats.of(pa.array(half).dictionary_encode()) for half in halves])
    assert joined.values.to_pylist() == words
