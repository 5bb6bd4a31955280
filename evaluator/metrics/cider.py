"""CIDEr-D, as the COCO caption scorer computes it. Rarity is judged on the scored references."""

from collections.abc import Sequence

import numpy as np

from evaluator.metrics.measure import Measure, mean_of, ratio
from evaluator.metrics.ngrams import Counts, encode, paired_counts, shared

_ORDERS = 4
_SIGMA = 6


def cider_d(candidates: Sequence[str], references: Sequence[str]) -> Measure:
    tokens = encode([*candidates, *references], str.split)
    similarity = np.zeros(len(candidates))
    for ours, theirs in paired_counts(tokens, _ORDERS):
        similarity += _clipped_cosine(ours, theirs, len(candidates))
    # COCO measures the difference in length in bigrams.
    candidate_bigrams, reference_bigrams = np.maximum(tokens.lengths - 1, 0).reshape(2, -1)
    penalty = np.exp(-((candidate_bigrams - reference_bigrams) ** 2) / (2 * _SIGMA**2))
    return mean_of(10 * penalty * similarity / _ORDERS)


def _clipped_cosine(ours: Counts, theirs: Counts, pairs: int) -> np.ndarray:
    holders = np.bincount(theirs.grams, minlength=ours.grams.max(initial=0) + 1)
    rarity = np.log(pairs / np.maximum(holders, 1))
    our_weights = ours.counts * rarity[ours.grams]
    their_weights = theirs.counts * rarity[theirs.grams]
    left, right = shared(ours, theirs)
    products = np.minimum(our_weights[left], their_weights[right]) * their_weights[right]
    our_squares = np.bincount(ours.captions, our_weights**2, pairs)
    their_squares = np.bincount(theirs.captions, their_weights**2, pairs)
    norms = np.sqrt(our_squares * their_squares)
    return ratio(np.bincount(ours.captions[left], products, pairs), norms)
