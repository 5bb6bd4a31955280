from itertools import combinations, product

import numpy as np
import pytest

from evaluator.editions import ANY_CONCEPTS
from evaluator.metrics.concepts import concept_f1
from submission_kit.concepts.decoding import THRESHOLDS, best_threshold, decoded
from submission_kit.concepts.probabilities import NO_CONCEPT, likeliest, ranked
from submission_kit.datasets.dataset import Study

WORKED = {"A": 0.9, "B": 0.6, "C": 0.4, "D": 0.1}


@pytest.mark.parametrize(
    ("probabilities", "threshold", "expected"),
    [
        (WORKED, 0.6, "AB"),
        (WORKED, 0.95, "A"),
        (WORKED, None, "ABC"),
        ({"A": 0.2, "B": 0.19, "C": 0.01}, None, "AB"),
        ({NO_CONCEPT: 0.4, "A": 0.2, "B": 0.1}, None, ""),
        ({NO_CONCEPT: 0.4, "A": 0.2, "B": 0.1}, 0.1, ""),
        ({"A": 0.8, NO_CONCEPT: 0.2}, 0.1, "A"),
        ({NO_CONCEPT: 1.0, "A": 0.0}, None, ""),
        ({"A": 0.0, "B": 0.0}, None, "A"),
        ({}, None, ""),
    ],
)
def test_sets(probabilities, threshold, expected):
    assert "".join(decoded(probabilities, threshold)) == expected


def test_the_set_is_within_a_point_of_the_best_by_enumeration():
    truths = np.array(list(product([0, 1], repeat=7)))
    sets = [list(one) for size in range(1, 8) for one in combinations(range(7), size)]
    regrets = []
    for values in np.random.default_rng(0).random((20, 7)) ** 2:
        chances = np.where(truths, values, 1 - values).prod(axis=1)
        chosen = sorted(decoded(ranked(dict(enumerate(values)))))
        f1 = [chances @ (2 * truths[:, one].sum(1) / (len(one) + truths.sum(1))) for one in sets]
        regrets.append(max(f1) - f1[sets.index(chosen)])
    assert np.mean(regrets) < 0.01


def test_the_threshold_is_the_lowest_that_the_evaluator_scores_best():
    random, names = np.random.default_rng(0), list("ABCDEF")
    matrix = random.random((30, 6))
    true = [("A", *np.array(names[1:])[row[1:] > random.random(5)]) for row in matrix]
    predicted, references = likeliest(matrix, names), [";".join(one) for one in true]
    scores = [
        concept_f1([";".join(decoded(one, limit)) for one in predicted], references, ANY_CONCEPTS)
        for limit in THRESHOLDS
    ]
    values = [score["f1"].value for score in scores]
    threshold, best = best_threshold(predicted, [Study("", (), concepts=one) for one in true])
    assert (threshold, best) == (THRESHOLDS[np.argmax(values)], pytest.approx(max(values)))
