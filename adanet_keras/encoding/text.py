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
from adanet_keras.encoding.text_terms import Bags, Split, by_text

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
        split, seen = Split(tf.constant(texts, tf.string), characters), (_Seen(), _Seen(), _Seen())
        kept = map(_Seen.frequent, seen, split.bags(*seen), _MOST_TERMS)
        lists, frequencies, holders = zip(*kept, strict=True)
        words, pairs, pieces = lists
        idf = 1 + np.log((1 + len(texts)) / (1 + np.concatenate(frequencies)))
        return cls(
            characters,
            _places(np.bincount(np.concatenate(holders), minlength=len(texts)), most_width),
            _places(split.words.row_lengths().numpy(), min(_MOST_LENGTH, most_width // 4)),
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
        vocabulary, split = self._vocabulary, Split(inputs, self._vocabulary.characters)
        bags = split.bags(self._words.lookup, self._pairs.lookup, self._pieces.lookup)
        rows = tf.size(inputs, tf.int64)
        ids = by_text(bags, [bag.ids for bag in bags], rows)
        weights = by_text(bags, self._weights(bags, rows), rows)
        words = split.words.with_values(self._words.lookup(split.words.values))
        return (
            ids.to_tensor(shape=(None, vocabulary.width)),
            weights.to_tensor(shape=(None, vocabulary.width)),
            words.to_tensor(shape=(None, vocabulary.length)),
        )

    def _weights(self, bags: Sequence[Bags], rows: tf.Tensor) -> list[tf.Tensor]:
        """Pieces far outnumber words and pairs, so each of the two groups gets a unit norm."""
        idf, weights, squares = tf.constant(self._idf), [], []
        for ids, texts, counts in bags:
            weights.append((1 + tf.math.log(counts)) * tf.gather(idf, ids))
            squares.append(tf.math.unsorted_segment_sum(tf.square(weights[-1]), texts, rows))
        of_words, of_pieces = tf.sqrt(squares[0] + squares[1]), tf.sqrt(squares[2])
        scaled = zip(weights, (of_words, of_words, of_pieces), bags, strict=True)
        return [each / tf.gather(norms, bag.texts) for each, norms, bag in scaled]

    def compute_output_spec(self, inputs: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        width, length = self._vocabulary.width, self._vocabulary.length
        specs = (width, "int32"), (width, "float32"), (length, "int32")
        return tuple(keras.KerasTensor((inputs.shape[0], size), dtype) for size, dtype in specs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary": self._json}


class _Seen:
    """A `Lookup` that knows every string, and numbers them as they first come."""

    def __call__(self, terms: tf.Tensor) -> tf.Tensor:
        self._strings, indices = tf.unique(terms)
        return indices + 1

    def frequent(self, bags: Bags, most: int) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Returns the terms to keep, how many texts have each, and the text of each such use."""
        indices = bags.ids.numpy() - 1
        frequencies = np.bincount(indices)
        # A term of one text alone could only help to learn that text by heart.
        order = np.argsort(-frequencies, kind="stable")[: min(most, np.sum(frequencies > 1))]
        terms = [term.decode() for term in tf.gather(self._strings, order).numpy()]
        return terms, frequencies[order], bags.texts.numpy()[np.isin(indices, order)]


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
