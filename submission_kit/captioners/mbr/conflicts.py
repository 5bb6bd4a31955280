"""Words that do not belong in one caption, such as "CT" and "T2", learnt from the captions.

Two words conflict if chance alone would put them together in E = n p(a) p(b) of n captions, E is
large enough to tell, and they are together in less than half as many: their pointwise mutual
information is below -1 bit.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from evaluator.text.preprocessing import STOPWORDS

LEAST_EXPECTED = 8
MOST_OF_EXPECTED = 0.5

_WORD = re.compile(r"[^\W\d]\w+")


def content_words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if word not in STOPWORDS]


def conflicting_pairs(captions: Iterable[str]) -> set[tuple[str, str]]:
    """The conflicting words, each pair in alphabetical order. A repeated caption counts once."""
    from sklearn.preprocessing import MultiLabelBinarizer

    binariser = MultiLabelBinarizer(sparse_output=True)
    holds = binariser.fit_transform(map(content_words, dict.fromkeys(captions)))
    counts = np.ravel(holds.sum(axis=0))
    common = counts >= LEAST_EXPECTED
    holds, counts, words = holds[:, common], counts[common], binariser.classes_[common]
    expected = np.outer(counts, counts) / holds.shape[0]
    apart = (holds.T @ holds).toarray() < MOST_OF_EXPECTED * expected
    pairs = np.argwhere(np.triu(apart & (expected >= LEAST_EXPECTED)))
    return {(words[first], words[second]) for first, second in pairs}


def has_conflict(words: Sequence[str], pairs: set[tuple[str, str]]) -> bool:
    return not pairs.isdisjoint(combinations(sorted(set(words)), 2))
