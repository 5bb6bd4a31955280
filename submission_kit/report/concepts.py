"""How well each concept is detected."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from evaluator.formats.concept_lists import split_concepts
from submission_kit.report.runs import Texts
from submission_kit.report.sections import Board


class Detections(NamedTuple):
    """How often a system predicts a concept, and how often rightly, as means over its seeds."""

    predicted: float
    right: float


class Concept(NamedTuple):
    """A row of the table. `studies` counts the references that have the concept."""

    code: str
    name: str
    studies: int
    systems: list[Detections]


def by_concept(board: Board) -> list[Concept]:
    """Every concept of the references and the predictions, the commonest first."""
    references = board.first.references or {}
    truth = {name: set(split_concepts(text)) for name, text in references.items()}
    studies = Counter(code for codes in truth.values() for code in codes)
    counts = [_counts(board.texts(system), truth) for system in board.systems]
    names = {code: name for run in board.runs for code, name in run.concept_names.items()}
    codes = set(studies).union(*(predicted for predicted, _, _ in counts))
    return [
        Concept(
            code,
            names.get(code, ""),
            studies[code],
            [Detections(made[code] / seeds, right[code] / seeds) for made, right, seeds in counts],
        )
        for code in sorted(codes, key=lambda code: (-studies[code], code))
    ]


def _counts(
    seeds: Sequence[Texts], truth: dict[str, set[str]]
) -> tuple[Counter[str], Counter[str], int]:
    predicted: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for texts in seeds:
        for name, text in texts.items():
            codes = split_concepts(text)
            predicted.update(codes)
            right.update(truth.get(name, set()).intersection(codes))
    return predicted, right, len(seeds)
