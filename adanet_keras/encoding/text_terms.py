"""Splits text into words, pairs of words and pieces of words, in the TensorFlow graph."""

from typing import NamedTuple

import tensorflow as tf

_BLANK = r"[\pZ\pC]+"
# A symbol, or a character of a script that has no spaces, counts as a word.
_ALONE = (
    r"[^\pL\pM\pN ]|"
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_PIECE_SIZES = (2, 3, 4, 5)


class Terms(NamedTuple):
    """Distinct strings, and each text's terms as indices into them, [texts, (terms)].

    Attributes:
        counts: How many occurrences each entry of `rows` stands for.
    """

    strings: tf.Tensor
    rows: tf.RaggedTensor
    counts: tf.Tensor

    def merged(self) -> "Terms":
        """Lists each of a text's terms once, where it first occurs."""
        size = tf.maximum(tf.size(self.strings, tf.int64), 1)
        keys = self.rows.value_rowids() * size + tf.cast(self.rows.values, tf.int64)
        keys, places = tf.unique(keys)
        counts = tf.math.unsorted_segment_sum(self.counts, places, tf.size(keys))
        rows = tf.RaggedTensor.from_value_rowids(
            keys % size, keys // size, self.rows.nrows(), validate=False
        )
        return Terms(self.strings, rows, counts)


def split_terms(texts: tf.Tensor, characters: int) -> tuple[Terms, Terms, Terms]:
    """Returns the words, the pairs and the pieces in the first `characters` of each text."""
    valid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    start = tf.strings.substr(valid, 0, characters, unit="UTF8_CHAR")
    plain = tf.strings.regex_replace(tf.strings.lower(start, "utf-8"), _BLANK, " ")
    words = tf.strings.split(tf.strings.regex_replace(plain, _ALONE, r" \0 "))
    # Most chunks recur, so cutting up each distinct one saves most of the work.
    chunks = _indexed(tf.strings.split(plain)).merged()
    letters = tf.strings.unicode_split(" " + chunks.strings + " ", "UTF-8")
    pieces = _indexed(tf.strings.ngrams(letters, _PIECE_SIZES, separator=""))
    by_chunk = tf.gather(pieces.rows, chunks.rows.values)
    by_text = chunks.rows.with_values(by_chunk).merge_dims(1, 2)
    counts = tf.gather(chunks.counts, by_chunk.value_rowids())
    pairs = _indexed(tf.strings.ngrams(words, 2))
    return _indexed(words), pairs, Terms(pieces.strings, by_text, counts)


def _indexed(terms: tf.RaggedTensor) -> Terms:
    strings, indices = tf.unique(terms.values)
    return Terms(strings, terms.with_values(indices), tf.ones_like(indices, tf.float32))
