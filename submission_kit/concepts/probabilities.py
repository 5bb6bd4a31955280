"""Concepts as numbers: the labels that a detector learns, and the probabilities that it gives."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from evaluator.errors import InputError
from submission_kit.datasets.dataset import Study

# How many concepts a detector ranks for a study. No edition's server takes fewer.
RANKED = 100

Probabilities = dict[str, float]
"""One study's likeliest concepts. A concept that is absent has probability 0."""


def with_concepts(studies: Iterable[Study]) -> list[Study]:
    """The studies to learn from. One without concepts scores 0 for any concept that it is given."""
    kept = [study for study in studies if study.concepts]
    if not kept:
        raise InputError("No training study has a concept. Give more labelled studies.")
    return kept


def concept_counts(studies: Iterable[Study]) -> dict[str, int]:
    """In how many studies each concept occurs, the commonest first."""
    counts = Counter(concept for study in studies for concept in study.concepts or ())
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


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
