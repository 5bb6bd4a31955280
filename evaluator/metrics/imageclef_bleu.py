"""ImageCLEF's BLEU: NLTK 3.2.2's `sentence_bleu`, which later versions no longer compute."""

import numpy as np

from evaluator.metrics.ngrams import Overlap

ORDERS = 4


def sentence_bleu(counts: Overlap) -> np.ndarray:
    """Each pair's BLEU-4: the brevity penalty times the fourth root of the precisions' product.

    An n-gram order with no match is left out of the product, yet the root stays the fourth.
    """
    matches, candidate, reference = counts
    product = matches[0] / np.maximum(candidate, 1)
    for order in range(1, ORDERS):
        possible = np.maximum(candidate - order, 1)
        np.multiply(product, matches[order] / possible, out=product, where=matches[order] > 0)
    brevity = np.exp(np.minimum(1 - reference / np.maximum(candidate, 1), 0))
    return np.where((candidate == 0) & (reference == 0), 1.0, brevity * product ** (1 / ORDERS))
