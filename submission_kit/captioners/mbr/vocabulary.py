"""Captions as multi-hot vectors over the tokens that a metric counts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from evaluator.errors import InputError
from evaluator.metrics.base import Metric
from submission_kit.captioners.stems import commonest_words

MOST_COLUMNS = 1500


class TokenVocabulary:
    """The columns of those vectors: the first, second or later use of each common token.

    A metric counts each use of a token, so a repeated one needs several columns.

    Attributes:
        tokens: Each column's token.
        words: What to write for it, which is a whole word where the token is a stem.
    """

    def __init__(self, captions: Sequence[str], metric: Metric, minimum_count: int) -> None:
        assert metric.tokenize
        self.tokenize = metric.tokenize
        counts = Counter(use for caption in captions for use in uses(self.tokenize(caption)))
        if not counts:
            raise InputError("The training captions hold no word that the metric counts.")
        ranked = sorted(counts, key=lambda use: (-counts[use], use))[:MOST_COLUMNS]
        kept = [use for use in ranked if counts[use] >= minimum_count] or ranked
        self.columns = {use: column for column, use in enumerate(kept)}
        self.tokens = [token for token, _ in kept]
        spelling = commonest_words(captions) if metric.stemmed else {}
        self.words = [spelling.get(token, token) for token in self.tokens]

    def multi_hot(self, texts: Sequence[str]) -> np.ndarray:
        """`[text, column]`: 1 where the text has that use of the token."""
        matrix = np.zeros((len(texts), len(self.columns)), np.float32)
        for row, text in zip(matrix, texts, strict=True):
            row[[self.columns[use] for use in uses(self.tokenize(text)) if use in self.columns]] = 1
        return matrix


def uses(tokens: Sequence[str]) -> list[tuple[str, int]]:
    """Each token, with the number of times that it has come before."""
    return [(token, use) for token, count in Counter(tokens).items() for use in range(count)]
