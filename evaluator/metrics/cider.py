"""CIDEr-D, as the COCO caption scorer computes it. Rarity is judged on the scored references."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from evaluator.metrics.measure import Measure, mean_of, ratio
from evaluator.metrics.ngrams import Counts, Tokens, encode, paired_counts, shared

_ORDERS = 4
_SIGMA = 6
_TOKENS_PER_PART = 2_000_000


def cider_d(candidates: Sequence[str], references: Sequence[str]) -> Measure:
    return encoded_cider_d(encode(chain(candidates, references), str.split))


def encoded_cider_d(tokens: Tokens) -> Measure:
    """CIDEr-D from the `tokens` of the candidates and then of the references."""
    pairs = len(tokens.lengths) // 2
    sums = np.zeros((3, _ORDERS, pairs))
    for starts in _parts(tokens.words):
        for order, (ours, theirs) in enumerate(paired_counts(tokens, _ORDERS, starts)):
            sums[:, order] += _cosine_terms(ours, theirs, pairs)
    products, our_squares, their_squares = sums
    similarity = ratio(products, np.sqrt(our_squares * their_squares)).mean(axis=0)
    # COCO measures the difference in length in bigrams.
    candidate_bigrams, reference_bigrams = np.maximum(tokens.lengths - 1, 0).reshape(2, -1)
    penalty = np.exp(-((candidate_bigrams - reference_bigrams) ** 2) / (2 * _SIGMA**2))
    return mean_of(10 * penalty * similarity)


def _parts(words: np.ndarray) -> Iterator[np.ndarray]:
    """The positions in `words`, in parts that bound the memory.

    Rarity depends on the whole corpus, so it is divided by word and not by caption: every use of
    an n-gram then starts in the same part.
    """
    count = 1 + len(words) // _TOKENS_PER_PART
    part_of_word = np.arange(words.max(initial=0) + 1) % count
    parts = part_of_word.astype(np.min_scalar_type(count))[words]
    return (np.flatnonzero(parts == part) for part in range(count))


def _cosine_terms(ours: Counts, theirs: Counts, pairs: int) -> list[np.ndarray]:
    """Per pair: the clipped dot product of the weights, and each side's sum of squares."""
    holders = np.bincount(theirs.grams, minlength=ours.grams.max(initial=0) + 1)
    rarity = np.log(pairs / np.maximum(holders, 1))
    our_weights = ours.counts * rarity[ours.grams]
    their_weights = theirs.counts * rarity[theirs.grams]
    left, right = shared(ours, theirs)
    products = np.minimum(our_weights[left], their_weights[right]) * their_weights[right]
    return [
        np.bincount(ours.captions[left], products, pairs),
        np.bincount(ours.captions, our_weights**2, pairs),
        np.bincount(theirs.captions, their_weights**2, pairs),
    ]
