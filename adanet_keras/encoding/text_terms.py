"""Splits text into words, pairs of words and pieces of words, in the TensorFlow graph.

Terms are flat lists, since arithmetic on ragged tensors takes hundreds of ops to trace and run.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

_BLANK = r"[\pZ\pC]+"
# A symbol, or a character of a script that has no spaces, counts as a word.
_ALONE = (
    r"[^\pL\pM\pN ]|"
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_PIECE_SIZES = (2, 3, 4, 5)

# Gives each string an int32 id from 1, or 0 if it is unknown.
Lookup = Callable[[tf.Tensor], tf.Tensor]


class Bags(NamedTuple):
    """Each text's distinct known terms in the order that they first occur, text after text.

    Attributes:
        texts: The text that each term is in.
        counts: How often it occurs there.
    """

    ids: tf.Tensor
    texts: tf.Tensor
    counts: tf.Tensor

    @classmethod
    def of(cls, ids: tf.Tensor, texts: tf.Tensor, counts: tf.Tensor) -> "Bags":
        """Merges each text's repeats."""
        size = tf.cast(tf.maximum(tf.reduce_max(ids), 0) + 1, tf.int64)
        keys, places = tf.unique(texts * size + tf.cast(ids, tf.int64))
        texts, merged = keys // size, tf.math.unsorted_segment_sum(counts, places, tf.size(keys))
        return cls(tf.cast(keys - texts * size, tf.int32), texts, merged)


class Split:
    """The first `characters` of some texts, from which each kind of term is drawn."""

    def __init__(self, texts: tf.Tensor, characters: int) -> None:
        def start(strings: tf.Tensor) -> tf.Tensor:
            return tf.strings.substr(strings, 0, characters, unit="UTF8_CHAR")

        # Mending invalid bytes is slow, and can only add characters.
        valid = start(tf.strings.unicode_transcode(start(texts), "UTF-8", "UTF-8"))
        self._plain = tf.strings.regex_replace(tf.strings.lower(valid, "utf-8"), _BLANK, " ")
        self.words = tf.strings.split(tf.strings.regex_replace(self._plain, _ALONE, r" \0 "))

    def bags(self, words: Lookup, pairs: Lookup, pieces: Lookup) -> tuple[Bags, Bags, Bags]:
        in_pairs = tf.strings.ngrams(self.words, 2)
        return _bags(self.words, words), _bags(in_pairs, pairs), self._pieces(pieces)

    def _pieces(self, look_up: Lookup) -> Bags:
        """Most chunks recur, so cutting up each distinct one saves most of the work."""
        chunks = tf.strings.split(self._plain)
        distinct, indices = tf.unique(chunks.values)
        used = Bags.of(indices, chunks.value_rowids(), tf.ones_like(indices, tf.float32))
        letters = tf.strings.unicode_split(" " + distinct + " ", "UTF-8")
        ids, owners = _known(tf.strings.ngrams(letters, _PIECE_SIZES, separator=""), look_up)
        found = tf.gather(_by_row(ids, owners, tf.size(distinct, tf.int64)), used.ids)
        sources = found.value_rowids()
        return Bags.of(found.values, *(tf.gather(x, sources) for x in (used.texts, used.counts)))


def by_text(bags: Sequence[Bags], values: Sequence[tf.Tensor], texts: tf.Tensor) -> tf.RaggedTensor:
    """Given a value for each term of each bag, returns each text's values, bag after bag."""
    firsts = texts * tf.range(len(bags), dtype=tf.int64)
    rows = tf.concat([bag.texts + kind * texts for kind, bag in enumerate(bags)], 0)
    stacked = _by_row(tf.concat(values, 0), rows, len(bags) * texts)
    in_turn = tf.gather(stacked, tf.reshape(tf.range(texts)[:, None] + firsts, [-1]))
    splits = in_turn.row_splits[:: len(bags)]
    return tf.RaggedTensor.from_row_splits(in_turn.values, splits, validate=False)


def _by_row(values: tf.Tensor, rows: tf.Tensor, count: tf.Tensor) -> tf.RaggedTensor:
    """Groups values by their rows, which are in order and below `count`."""
    splits = tf.searchsorted(rows, tf.range(count + 1), out_type=tf.int64)
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def _bags(terms: tf.RaggedTensor, look_up: Lookup) -> Bags:
    ids, texts = _known(terms, look_up)
    return Bags.of(ids, texts, tf.ones_like(ids, tf.float32))


def _known(terms: tf.RaggedTensor, look_up: Lookup) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the ids of the known terms, and their rows."""
    ids = look_up(terms.values)
    known = tf.reshape(tf.where(ids > 0), [-1])
    return tf.gather(ids, known), tf.gather(terms.value_rowids(), known)
