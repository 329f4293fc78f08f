"""Free text as TF-IDF weighted word and character n-grams, and as a sequence of words."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from adanet_keras.data.schema import Column
from adanet_keras.encoding.base import Encoding
from adanet_keras.encoding.text_terms import Terms, split_terms

# The most words, pairs and pieces in one column's vocabulary.
_MOST_TERMS = (20_000, 20_000, 40_000)
_CHARACTERS_TO_FIT = 3_000_000
_MOST_CHARACTERS, _FEWEST_CHARACTERS = 8192, 256
# One core encodes this many in about a third of a second.
_CHARACTERS_A_SECOND = 1e6
_MOST_WIDTH, _MOST_LENGTH, _FEWEST_PLACES = 2048, 256, 16
# Rows times width, over all columns. At 8 bytes a place, the bags take at most 512 MiB.
_MOST_PLACES = 2**26


@dataclass(frozen=True)
class Vocabulary:
    """How one column is encoded.

    Attributes:
        characters: Only this many of a text's characters are read.
        width, length: The places in a bag and in a sequence.
        words, pairs, pieces: Most frequent first. Ids count from 1 through the three in turn.
        idf: The inverse document frequency of each id; id 0 is padding or an unknown word.
    """

    characters: int
    width: int
    length: int
    words: Sequence[str]
    pairs: Sequence[str]
    pieces: Sequence[str]
    idf: Sequence[float]

    @classmethod
    def fit(cls, texts: np.ndarray, most_width: int, most_characters: float) -> Self:
        # Reading far more characters than a bag has places would only cost time.
        characters = min(_MOST_CHARACTERS, 4 * most_width)
        lengths = np.fromiter(map(len, texts), np.int64)
        while (
            characters > _FEWEST_CHARACTERS and lengths.clip(0, characters).sum() > most_characters
        ):
            characters //= 2
        total = int(lengths.clip(0, characters).sum())
        count = max(1, len(texts) * _CHARACTERS_TO_FIT // max(total, _CHARACTERS_TO_FIT))
        texts = texts[np.random.default_rng(0).permutation(len(texts))[:count]]
        kinds = split_terms(tf.constant(texts, tf.string), characters)
        lists, frequencies, sizes = zip(*map(_frequent, kinds, _MOST_TERMS), strict=True)
        words, pairs, pieces = lists
        idf = 1 + np.log((1 + len(texts)) / (1 + np.concatenate(frequencies)))
        return cls(
            characters,
            _places(np.sum(sizes, axis=0), most_width),
            _places(kinds[0].rows.row_lengths().numpy(), min(_MOST_LENGTH, most_width // 4)),
            words,
            pairs,
            pieces,
            [0.0, *idf.round(3).tolist()],
        )


class TextFeatures(NamedTuple):
    """The names of one column's features.

    Attributes:
        ids, weights: Its distinct known terms (int32) and their TF-IDF (float32), then zeros.
        words: Its words' ids in order (int32), then zeros.
    """

    ids: str
    weights: str
    words: str


@dataclass(frozen=True)
class TextEncoding(Encoding):
    """Gives `text_ids`, `text_weights` and `text_words`, then `text_1_ids` and so on."""

    name = "text"
    kinds = ("text",)

    vocabularies: Mapping[str, Vocabulary]

    @classmethod
    def fit(
        cls, columns: Sequence[Column], values: Mapping[str, np.ndarray], seconds: float
    ) -> Self:
        cells = len(columns) * len(values[columns[0].name])
        most_width = int(np.clip(_MOST_PLACES // cells, _FEWEST_PLACES, _MOST_WIDTH))
        limits = most_width, _CHARACTERS_A_SECOND * seconds / len(columns)
        return cls({each.name: Vocabulary.fit(values[each.name], *limits) for each in columns})

    @property
    def by_features(self) -> dict[TextFeatures, Vocabulary]:
        """Each column's vocabulary, under the names of its features."""
        stems = ["text", *(f"text_{index}" for index in range(1, len(self.vocabularies)))]
        names = (TextFeatures(*(f"{stem}_{f}" for f in TextFeatures._fields)) for stem in stems)
        return dict(zip(names, self.vocabularies.values(), strict=True))

    def features(self, inputs: Mapping[str, keras.KerasTensor]) -> dict[str, keras.KerasTensor]:
        features: dict[str, keras.KerasTensor] = {}
        columns = zip(self.vocabularies, self.by_features.items(), strict=True)
        for column, (names, vocabulary) in columns:
            layer = TextEncoder(json.dumps(vars(vocabulary)))
            features.update(zip(names, layer(inputs[column]), strict=True))
        return features

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls({name: Vocabulary(**each) for name, each in stored["vocabularies"].items()})


@keras.saving.register_keras_serializable("adanet_keras")
class TextEncoder(keras.layers.Layer):
    """Maps strings, [rows], to the three `TextFeatures`, given a `Vocabulary` as JSON text.

    Keras' TextVectorization lower-cases only ASCII and cannot split a script without spaces.
    """

    def __init__(self, vocabulary: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._json, self._vocabulary = vocabulary, Vocabulary(**json.loads(vocabulary))
        self._idf = np.array(self._vocabulary.idf, np.float32)
        self._words, self._pairs, self._pieces = _tables(self._vocabulary)

    def call(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        vocabulary, kinds = self._vocabulary, split_terms(inputs, self._vocabulary.characters)
        tables = self._words, self._pairs, self._pieces
        ids = [table.lookup(terms.strings) for table, terms in zip(tables, kinds, strict=True)]
        bags, weights = zip(*map(self._bag, kinds, ids), strict=True)
        # Pieces far outnumber words and pairs, so each of the two groups gets a unit norm.
        squares = [tf.reduce_sum(tf.square(each), axis=1) for each in weights]
        of_words = squares[0] + squares[1]
        norms = of_words, of_words, squares[2]
        scaled = [each / tf.sqrt(norm)[:, None] for each, norm in zip(weights, norms, strict=True)]
        words = kinds[0].rows.with_values(tf.gather(ids[0], kinds[0].rows.values))
        return (
            tf.concat(bags, axis=1).to_tensor(shape=(None, vocabulary.width)),
            tf.concat(scaled, axis=1).to_tensor(shape=(None, vocabulary.width)),
            words.to_tensor(shape=(None, vocabulary.length)),
        )

    def _bag(self, terms: Terms, ids: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Returns each text's distinct known terms and their TF-IDF, given each string's id."""
        _, rows, counts = terms.merged()
        found = tf.gather(ids, rows.values)
        known = tf.where(found > 0)[:, 0]
        found, counts, texts = (tf.gather(x, known) for x in (found, counts, rows.value_rowids()))
        bag = tf.RaggedTensor.from_value_rowids(found, texts, rows.nrows(), validate=False)
        return bag, bag.with_values((1 + tf.math.log(counts)) * tf.gather(self._idf, found))

    def compute_output_spec(self, inputs: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        width, length = self._vocabulary.width, self._vocabulary.length
        specs = (width, "int32"), (width, "float32"), (length, "int32")
        return tuple(keras.KerasTensor((inputs.shape[0], size), dtype) for size, dtype in specs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary": self._json}


def _frequent(terms: Terms, most: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Returns the terms to keep, how many texts have each, and how many of them each text has."""
    distinct = terms.merged().rows
    rows, indices = distinct.value_rowids().numpy(), distinct.values.numpy()
    frequencies = np.bincount(indices, minlength=len(terms.strings))
    # A term of one text alone could only help to learn that text by heart.
    order = np.argsort(-frequencies, kind="stable")[: min(most, np.sum(frequencies > 1))]
    sizes = np.bincount(rows[np.isin(indices, order)], minlength=int(terms.rows.nrows()))
    return [term.decode() for term in terms.strings.numpy()[order]], frequencies[order], sizes


def _places(sizes: np.ndarray, most: int) -> int:
    """Room for all but the very longest texts, which would otherwise pad every other."""
    return int(min(most, max(_FEWEST_PLACES, np.quantile(sizes, 0.995))))


def _tables(vocabulary: Vocabulary) -> list[tf.lookup.StaticHashTable]:
    tables, first = [], 1
    for terms in (vocabulary.words, vocabulary.pairs, vocabulary.pieces):
        # A table needs at least one key, and no term is empty.
        ids = np.r_[0, first : first + len(terms)].astype(np.int32)
        content = tf.lookup.KeyValueTensorInitializer(tf.constant(["", *terms]), ids)
        tables.append(tf.lookup.StaticHashTable(content, default_value=0))
        first += len(terms)
    return tables
