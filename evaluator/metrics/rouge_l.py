"""ROUGE-L, as the COCO caption scorer computes it."""

from collections.abc import Sequence

import numpy as np

from evaluator.metrics.measure import Measure, mean_of

_BETA = 1.2


def rouge_l(candidates: Sequence[str], references: Sequence[str]) -> Measure:
    return mean_of(
        np.fromiter(map(_f_score, candidates, references, strict=True), float, len(candidates))
    )


def _f_score(candidate: str, reference: str) -> float:
    # COCO splits at every single space, so a doubled one makes an empty token.
    ours, theirs = candidate.split(" "), reference.split(" ")
    common = longest_common_subsequence(ours, theirs)
    return (1 + _BETA**2) * common / (len(ours) + _BETA**2 * len(theirs))


def longest_common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    """The subsequence's length. A row of the usual table is held in one integer (Hyyrö 2004)."""
    positions: dict[str, int] = {}
    for position, word in enumerate(first):
        positions[word] = positions.get(word, 0) | 1 << position
    row = everything = (1 << len(first)) - 1
    for found in filter(None, map(positions.get, second)):
        matched = row & found
        row = (row + matched) | (row - matched)
    return len(first) - (row & everything).bit_count()
