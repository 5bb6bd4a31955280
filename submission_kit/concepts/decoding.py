"""Decoding: from a study's probabilities to the set of concepts that is submitted.

Probabilities come in falling order, so a set is their first few. It has at least the likeliest
concept, unless the empty set is the better bet.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from submission_kit.concepts.probabilities import NO_CONCEPT, Probabilities, without_none
from submission_kit.datasets.dataset import Study

THRESHOLDS = np.arange(1, 50) / 50


def decoded(probabilities: Probabilities, threshold: float | None = None) -> Probabilities:
    """The concepts that reach `threshold`, or without one, the set with the best expected F1.

    The k likeliest concepts expect an F1 of about 2 (p_1 + ... + p_k) / (k + n), where n is the
    number of concepts that the study is expected to have if it has any. The empty set scores 1
    if it is right, so it expects the probability of `NO_CONCEPT`.
    """
    concepts, none = without_none(probabilities), probabilities.get(NO_CONCEPT, 0)
    if not concepts or none >= 1:
        return {}
    values = np.array(list(concepts.values()))
    hits = values.cumsum()
    expected = 2 * hits / (np.arange(1, len(hits) + 1) + hits[-1] / (1 - none))
    size = max(1, int(expected.argmax() + 1 if threshold is None else (values >= threshold).sum()))
    return {} if none > expected[size - 1] else dict(islice(concepts.items(), size))


def best_threshold(
    predicted: Sequence[Probabilities], studies: Sequence[Study]
) -> tuple[float, float]:
    """The lowest threshold with the best mean F1 on `studies`, which have concepts, and that F1."""
    scores = np.mean([_f1_by_threshold(*pair) for pair in zip(predicted, studies, strict=True)], 0)
    return float(THRESHOLDS[scores.argmax()]), float(scores.max())


def _f1_by_threshold(probabilities: Probabilities, study: Study) -> np.ndarray:
    probabilities = without_none(probabilities)
    if not probabilities:
        return np.zeros(len(THRESHOLDS))
    true = set(study.concepts or ())
    hits = np.cumsum([concept in true for concept in probabilities])
    values = np.array(list(probabilities.values()))
    sizes = np.maximum(1, (values >= THRESHOLDS[:, None]).sum(axis=1))
    return 2 * hits[sizes - 1] / (sizes + len(true))
