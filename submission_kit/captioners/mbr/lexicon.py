"""Captions as sets of labels: the tokens that a metric counts, as often as they occur."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from evaluator.scoring import TOKENIZERS
from submission_kit.captioners.stems import commonest_words

MOST_LABELS = 1500


class Lexicon:
    """A label is the first, second or later use of a token in a caption."""

    def __init__(self, captions: Sequence[str], metric: str, minimum_count: int) -> None:
        self.tokenize = TOKENIZERS[metric]
        counts = Counter(label for caption in captions for label in self._labels(caption))
        ranked = sorted(counts, key=lambda label: (-counts[label], label))[:MOST_LABELS]
        kept = [label for label in ranked if counts[label] >= minimum_count] or ranked
        self.columns = {label: column for column, label in enumerate(kept)}
        self.tokens = [token for token, _ in kept]
        spelling = commonest_words(captions) if metric == "imageclef" else {}
        self.words = [spelling.get(token, token) for token in self.tokens]

    def marks(self, texts: Sequence[str]) -> np.ndarray:
        """`[text, label]`: 1 where the text has the label."""
        marks = np.zeros((len(texts), len(self.columns)), np.float32)
        for row, text in zip(marks, texts, strict=True):
            row[[self.columns[label] for label in self._labels(text) if label in self.columns]] = 1
        return marks

    def lengths(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([len(self.tokenize(text)) for text in texts])

    def _labels(self, text: str) -> list[tuple[str, int]]:
        uses = Counter(self.tokenize(text))
        return [(token, use) for token, count in uses.items() for use in range(count)]
