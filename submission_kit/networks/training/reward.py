"""The reward of self-critical training: CIDEr-D, with rarity judged once on the training set."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

ORDERS = range(1, 5)
SIGMA = 6

Ngram = tuple[str, ...]


class CiderReward:
    """CIDEr-D (Vedantam et al. 2015) of a text against one of `references`.

    It equals the evaluator's, which counts the whole corpus at each call. Here that is done once,
    so a step costs the same however large the training set is.
    """

    def __init__(self, references: Sequence[str]) -> None:
        self.references = references
        self.document_frequencies: Counter[Ngram] = Counter()
        for words in map(str.split, references):
            self.document_frequencies.update({gram for n in ORDERS for gram in _ngrams(words, n)})

    def advantages(self, beams: Sequence[Sequence[str]], rows: Sequence[int]) -> np.ndarray:
        """`[study, beam]`: each beam's reward, less the mean of its study's."""
        rewards = np.array(
            [[self(text, row) for text in texts] for texts, row in zip(beams, rows, strict=True)]
        )
        return (rewards - rewards.mean(axis=1, keepdims=True)).astype(np.float32)

    def __call__(self, text: str, row: int) -> float:
        ours, theirs = text.split(), self.references[row].split()
        cosines = [_clipped_cosine(self._tf_idf(ours, n), self._tf_idf(theirs, n)) for n in ORDERS]
        # COCO's scorer measures the difference in length in bigrams.
        difference = max(len(ours) - 1, 0) - max(len(theirs) - 1, 0)
        return 10 * math.exp(-(difference**2) / (2 * SIGMA**2)) * sum(cosines) / len(cosines)

    def _tf_idf(self, words: Sequence[str], order: int) -> dict[Ngram, float]:
        return {
            gram: count * math.log(len(self.references) / max(self.document_frequencies[gram], 1))
            for gram, count in Counter(_ngrams(words, order)).items()
        }


def _ngrams(words: Sequence[str], order: int) -> list[Ngram]:
    return [tuple(words[at : at + order]) for at in range(len(words) - order + 1)]


def _clipped_cosine(ours: dict[Ngram, float], theirs: dict[Ngram, float]) -> float:
    norms = math.hypot(*ours.values()) * math.hypot(*theirs.values())
    product = sum(min(ours.get(gram, 0), weight) * weight for gram, weight in theirs.items())
    return product / norms if norms else 0.0
