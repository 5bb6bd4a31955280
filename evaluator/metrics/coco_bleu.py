"""Corpus BLEU-1 to BLEU-4, as the COCO caption scorer computes them."""

from functools import partial

import numpy as np

from evaluator.metrics.measure import Measure
from evaluator.metrics.ngrams import Overlap, Tokens, encoded_overlap

ORDERS = 4
# COCO's guards against dividing by zero. They show in the scores of short captions.
_TINY, _SMALL = 1e-15, 1e-9


def coco_bleu(tokens: Tokens) -> dict[str, Measure]:
    """BLEU-1 to BLEU-4 from the `tokens` of the candidates and then of the references."""
    statistics = bleu_statistics(encoded_overlap(tokens, ORDERS))
    return {key: Measure(statistics, formula) for key, formula in FORMULAS.items()}


def bleu_statistics(counts: Overlap) -> np.ndarray:
    """Per pair: the matches of each order, the candidate's n-grams, the reference's length."""
    totals = [np.maximum(counts.candidate_lengths - order, 0) for order in range(ORDERS)]
    return np.stack([*counts.matches, *totals, counts.reference_lengths], axis=-1)


def corpus_bleu(sums: np.ndarray, order: int = ORDERS) -> np.ndarray:
    precisions = (sums[..., :order] + _TINY) / (sums[..., ORDERS : ORDERS + order] + _SMALL)
    length_ratio = (sums[..., ORDERS] + _TINY) / (sums[..., -1] + _SMALL)
    return precisions.prod(axis=-1) ** (1 / order) * np.exp(np.minimum(1 - 1 / length_ratio, 0))


FORMULAS = {f"bleu_{order}": partial(corpus_bleu, order=order) for order in range(1, ORDERS + 1)}
