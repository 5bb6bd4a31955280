"""BERTScore's greedy matching of tokens, for one pair of texts or for all pairs of two lists.

With s_ij the cosine between candidate token i and reference token j, and w a token's weight:
P = Σ w_i max_j s_ij / Σ w_i, R = Σ w_j max_i s_ij / Σ w_j, and F1 = 2PR / (P + R).
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from evaluator.metrics.measure import ratio
from submission_kit.metrics.tokenizer import Ids

TOKENS_PER_TILE = 2048


def best_cosines(candidate: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """From unit vectors, the maximum for each candidate token and then each reference token."""
    cosines = candidate @ reference.T
    return np.hstack([cosines.max(axis=1), cosines.max(axis=0)])


def scores_of_pair(
    candidate: Ids, reference: Ids, best: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """F1, P and R from `best_cosines`. If a side's weights sum to 0, its mean is NaN and F1 0."""
    shares = weights[list(candidate + reference)]
    sums, totals = np.add.reduceat([shares * best, shares], [0, len(candidate)], axis=1)
    means = sums / np.where(totals, totals, np.nan)
    return np.hstack([_f1(*np.nan_to_num(means)), means])


def tiles(texts: Sequence[Ids]) -> list[slice]:
    """Runs of texts that are short enough for all their tokens to be compared at once."""
    numbers = np.cumsum([len(text) for text in texts]) // TOKENS_PER_TILE
    starts = np.unique(numbers, return_index=True)[1].tolist()
    return [slice(*bounds) for bounds in pairwise([*starts, len(texts)])]


def f1_of_all(
    rows: Sequence[Ids],
    columns: Sequence[Ids],
    vectors: Mapping[Ids, np.ndarray],
    weights: np.ndarray,
) -> np.ndarray:
    """F1 of each candidate in `rows` against each reference in `columns`."""

    def mean_best(cosines: np.ndarray, texts: Sequence[Ids], others: Sequence[Ids]) -> np.ndarray:
        best = np.maximum.reduceat(cosines, _starts(others), axis=1)
        shares, starts = weights[np.concatenate(texts), None], _starts(texts)
        return ratio(np.add.reduceat(shares * best, starts), np.add.reduceat(shares, starts))

    above, beside = (np.vstack([vectors[text] for text in side]) for side in (rows, columns))
    cosines = above @ beside.T
    return _f1(mean_best(cosines, rows, columns), mean_best(cosines.T, columns, rows).T)


def _f1(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return ratio(2 * precision * recall, precision + recall)


def _starts(texts: Sequence[Ids]) -> np.ndarray:
    return np.cumsum([0, *map(len, texts[:-1])])
