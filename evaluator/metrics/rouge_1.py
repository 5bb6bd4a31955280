"""ROUGE-1 F, as ImageCLEF computes it from 2023."""

from collections.abc import Sequence

import numpy as np

from evaluator.metrics.measure import Measure, mean_of, ratio
from evaluator.metrics.ngrams import Overlap, Tokenizer, overlap


def rouge_1(candidates: Sequence[str], references: Sequence[str], tokenize: Tokenizer) -> Measure:
    counts = overlap(candidates, references, tokenize, 1)
    return mean_of(unigram_f(counts, are_empty(candidates) & are_empty(references)))


def unigram_f(counts: Overlap, both_empty: np.ndarray) -> np.ndarray:
    """Two empty captions score 1. The organisers test that before preprocessing."""
    lengths = counts.candidate_lengths + counts.reference_lengths
    return np.where(both_empty, 1.0, ratio(2 * counts.matches[0], lengths))


def are_empty(texts: Sequence[str]) -> np.ndarray:
    return np.array([not text for text in texts], dtype=bool)
