import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from adanet_keras.data.schema import Column, Schema
from adanet_keras.encoding import Encoder, TextEncoding, text
from adanet_keras.encoding.text_terms import Split

TEXTS = [
    "Große ÄPFEL, große Birnen!",
    "ПРИВЕТ мир\nagain",
    "東京は晴れです",
    "สวัสดีครับ",
    "",
    "a b a",
]


def fit(texts):
    values = {"note": np.array(texts, object)}
    return Encoder.fit(Schema((Column("note", "text"),), ()), values)


def encode(encoder, texts):
    return encoder.encode({"note": np.array(texts, object)})


@pytest.fixture(scope="module")
def encoder():
    return fit([*TEXTS, *TEXTS, "once"])


def vocabulary_of(encoder):
    return encoder.find(TextEncoding).vocabularies["note"]


def test_terms_are_lower_case_in_any_script_and_rare_ones_are_left_out(encoder):
    vocabulary = vocabulary_of(encoder)
    assert {"äpfel", "привет", ",", "東", "ส"} <= set(vocabulary.words)
    assert {"東 京", "привет мир"} <= set(vocabulary.pairs)
    assert {"東京は", " äpf"} <= set(vocabulary.pieces)
    assert "once" not in vocabulary.words


def test_weights_match_scikit_learn():
    random = np.random.default_rng(0)
    words = ["apples", "pears", "plums", "grapes", "lemons"]
    texts = [" ".join(random.choice(words, 4)) for _ in range(60)] + [" ".join(words)] * 2
    encoder = fit(texts)
    vocabulary, features = vocabulary_of(encoder), encode(encoder, texts)
    ours = np.zeros((len(texts), len(vocabulary.idf)))
    np.put_along_axis(ours, features["text_ids"], features["text_weights"], axis=1)
    theirs = [
        TfidfVectorizer(sublinear_tf=True, **options).fit_transform(texts).toarray()
        for options in (
            {"vocabulary": [*vocabulary.words, *vocabulary.pairs], "ngram_range": (1, 2)},
            {"vocabulary": vocabulary.pieces, "ngram_range": (2, 5), "analyzer": "char_wb"},
        )
    ]
    np.testing.assert_allclose(ours[:, 1:], np.hstack(theirs), atol=1e-3)


@given(st.lists(st.text(max_size=30), min_size=1, max_size=3))
def test_any_text_encodes_alike_in_any_company(encoder, texts):
    together, alone = encode(encoder, [*TEXTS, *texts]), encode(encoder, texts)
    for name, feature in alone.items():
        assert np.isfinite(feature).all()
        np.testing.assert_array_equal(feature, together[name][len(TEXTS) :])


@given(
    st.lists(st.sampled_from([b"a", b" b", b"\xc3", b"\xa4", b"\xe6\x9d", b"\xff"]), max_size=40)
)
def test_invalid_bytes_are_replaced_before_characters_are_counted(parts):
    raw = b"".join(parts)
    cut, whole = (
        Split(tf.constant([raw]), 9),
        Split(tf.constant([raw.decode(errors="replace")[:9]]), 99),
    )
    assert cut.words.to_list() == whole.words.to_list()


def test_a_column_with_no_recurring_term_encodes_as_padding():
    assert not any(each.any() for each in encode(fit(["a", "b", ""]), ["a", "z"]).values())


def test_the_memory_of_the_bags_is_bounded(monkeypatch):
    monkeypatch.setattr(text, "_MOST_PLACES", 1000)
    texts = [" ".join(map(str, range(500)))] * 20
    assert encode(fit(texts), texts)["text_ids"].shape == (20, 50)


def test_a_short_time_limit_reads_less_of_long_texts():
    schema, values = (
        Schema((Column("note", "text"),), ()),
        {"note": np.array(["ab " * 3000] * 20, "O")},
    )
    encoders = (Encoder.fit(schema, values, limit).find(TextEncoding) for limit in (None, 0.03))
    assert [each.vocabularies["note"].characters for each in encoders] == [8192, 1024]


def test_it_survives_json_keras_and_saved_model(encoder, tmp_path):
    expected, raw = encode(encoder, TEXTS), {"note": tf.constant(TEXTS)}
    restored = Encoder.from_json(json.loads(json.dumps(encoder.to_json())))
    inputs = encoder.inputs()
    model = keras.Model(inputs, encoder.features(inputs))
    model.save(tmp_path / "encoder.keras")
    model.export(tmp_path / "saved", verbose=False)
    for features in (
        encode(restored, TEXTS),
        keras.saving.load_model(tmp_path / "encoder.keras")(raw),
        tf.saved_model.load(tmp_path / "saved").serve(raw),
    ):
        for name, feature in expected.items():
            np.testing.assert_allclose(features[name], feature, rtol=1e-6)
