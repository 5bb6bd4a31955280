"""Concepts as numbers: the labels that a detector learns, and the probabilities that it gives."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from submission_kit.datasets.dataset import Study
from submission_kit.multi_hot import multi_hot

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# How many concepts a detector ranks for a study. No edition's server takes fewer.
RANKED = 100
# Stands for the empty set, such as the findings of a normal study. It is learned like a concept.
NO_CONCEPT = ""

Probabilities = dict[str, float]
"""One study's likeliest concepts. A concept that is absent has probability 0."""


def with_labels(studies: Iterable[Study]) -> list[Study]:
    """The studies to learn from. One whose list of concepts is empty gets `NO_CONCEPT`."""
    return [
        study if study.concepts else replace(study, concepts=(NO_CONCEPT,))
        for study in studies
        if study.concepts is not None
    ]


def without_none(probabilities: Probabilities) -> Probabilities:
    return {concept: value for concept, value in probabilities.items() if concept != NO_CONCEPT}


def concept_counts(studies: Iterable[Study]) -> dict[str, int]:
    """In how many studies each concept occurs, the commonest first."""
    counts = Counter(concept for study in studies for concept in study.concepts or ())
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def concept_matrix(studies: Sequence[Study], concepts: Sequence[str]) -> csr_array:
    """`[study, concept]`: 1 where the study has the concept. Other concepts are left out."""
    return multi_hot((study.concepts or () for study in studies), concepts)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """1 / (1 + exp(-x)), in a form that cannot overflow."""
    return np.exp(-np.logaddexp(0, -logits))


def likeliest(matrix: np.ndarray, concepts: Sequence[str]) -> list[Probabilities]:
    """The highest values in each row of `[study, concept]`. A tie goes to the earlier column."""
    order = np.argsort(-matrix, axis=1, kind="stable")[:, :RANKED]
    values = np.take_along_axis(matrix, order, axis=1)
    return [
        {concepts[column]: value for column, value in zip(*row, strict=True)}
        for row in zip(order.tolist(), values.tolist(), strict=True)
    ]


def ranked(probabilities: Mapping[str, float], limit: int | None = RANKED) -> Probabilities:
    """The `limit` likeliest concepts, in falling order. Ties keep their order."""
    return dict(sorted(probabilities.items(), key=lambda item: -item[1])[:limit])


def weighted_mean(
    sources: Iterable[Mapping[str, float]], weights: Sequence[float]
) -> Probabilities:
    """The mean of several opinions on one study. Concepts keep the order of their first mention."""
    sums: Probabilities = {}
    for source, weight in zip(sources, weights, strict=True):
        for concept, value in source.items():
            sums[concept] = sums.get(concept, 0) + weight * value
    total = sum(weights)
    # Rounded, so that a share such as 0.3 of 0.6 reaches a threshold of one half.
    return {concept: round(value / total, 12) for concept, value in sums.items()}
