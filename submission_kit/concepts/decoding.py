"""Decoding: from a study's probabilities to the set of concepts that is submitted.

Probabilities come in falling order, so a set is their first few. It always has the likeliest
concept, because an empty set scores 0 against any study that has concepts.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from submission_kit.concepts.probabilities import Probabilities
from submission_kit.datasets.dataset import Study

THRESHOLDS = np.arange(1, 50) / 50


def by_threshold(probabilities: Probabilities, threshold: float) -> Probabilities:
    """The concepts whose probability reaches `threshold`."""
    count = sum(value >= threshold for value in probabilities.values())
    return dict(islice(probabilities.items(), max(1, count)))


def by_expected_f1(probabilities: Probabilities) -> Probabilities:
    """The k likeliest concepts, for the k that maximises 2 (p_1 + ... + p_k) / (k + sum of all p).

    This is the expected F1, with the true number of concepts replaced by its expectation
    (Lipton, Elkan and Narayanaswamy 2014).
    """
    if not probabilities:
        return {}
    hits = np.cumsum(list(probabilities.values()))
    expected = 2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])
    return dict(islice(probabilities.items(), int(expected.argmax()) + 1))


def best_threshold(
    predicted: Sequence[Probabilities], studies: Sequence[Study]
) -> tuple[float, float]:
    """The lowest threshold with the best mean F1 on `studies`, and that F1."""
    scores = np.mean([_f1_by_threshold(*pair) for pair in zip(predicted, studies, strict=True)], 0)
    return float(THRESHOLDS[scores.argmax()]), float(scores.max())


def _f1_by_threshold(probabilities: Probabilities, study: Study) -> np.ndarray:
    if not probabilities:
        return np.zeros(len(THRESHOLDS))
    true = set(study.concepts or ())
    hits = np.cumsum([concept in true for concept in probabilities])
    values = np.array(list(probabilities.values()))
    sizes = np.maximum(1, (values >= THRESHOLDS[:, None]).sum(axis=1))
    return 2 * hits[sizes - 1] / (sizes + len(true))
