"""Concept detection F1, under each edition's rules."""

from collections.abc import Mapping, Sequence

import numpy as np

from evaluator.choices import titles_of
from evaluator.editions import ANY_CONCEPTS, ConceptRules, find_edition
from evaluator.errors import InputError
from evaluator.metrics.base import Images, Metric, MetricOptions
from evaluator.metrics.measure import Measure, mean_of

# The modalities and body regions that the organisers also label manually.
MANUAL_CONCEPTS = frozenset([
    "C0000726", "C0002978", "C0006141", "C0023216", "C0024485", "C0030797", "C0032743", "C0037303",
    "C0037949", "C0040405", "C0041618", "C0817096", "C0920367", "C1140618", "C1306645",
])  # fmt: skip


class ConceptF1(Metric):
    """The mean F1 of each image's concepts, written as the upload lists them."""

    name = "concepts"
    titles = titles_of("f1", "f1_manual")
    task = "concepts"

    def __init__(self, options: MetricOptions | None = None) -> None:
        super().__init__(options)
        year = self.options.edition
        self.rules = find_edition(year, self.task).concepts if year else ANY_CONCEPTS

    def settings(self) -> Mapping[str, object]:
        return {"edition": self.options.edition or "any"}

    def fault(self, candidate: str) -> str | None:
        return self.rules.fault(candidate)

    def measure(
        self, candidates: Sequence[str], references: Sequence[str], images: Images | None = None
    ) -> Mapping[str, Measure]:
        if not any(map(self.rules.split, references)):
            raise InputError(
                "No reference has a concept, so this edition's F1 has no image to score."
            )
        return concept_f1(candidates, references, self.rules)

    def measure_manual(
        self, candidates: Sequence[str], manual: Sequence[str]
    ) -> Mapping[str, Measure]:
        return _manual_f1(_sets(candidates, manual, self.rules))


def concept_f1(
    candidates: Sequence[str], references: Sequence[str], rules: ConceptRules
) -> dict[str, Measure]:
    pairs = _sets(candidates, references, rules)
    return {"f1": _mean_f1(pairs)} | (_manual_f1(pairs) if rules.manual_score else {})


def _sets(
    candidates: Sequence[str], references: Sequence[str], rules: ConceptRules
) -> list[tuple[set[str], set[str]]]:
    return [
        (set(rules.split(candidate)), set(rules.split(reference)))
        for candidate, reference in zip(candidates, references, strict=True)
    ]


def _manual_f1(pairs: Sequence[tuple[set[str], set[str]]]) -> dict[str, Measure]:
    manual = [(ours & MANUAL_CONCEPTS, theirs & MANUAL_CONCEPTS) for ours, theirs in pairs]
    return {"f1_manual": _mean_f1(manual)} if any(theirs for _, theirs in manual) else {}


def _mean_f1(pairs: Sequence[tuple[set[str], set[str]]]) -> Measure:
    scores = [
        2 * len(ours & theirs) / (len(ours) + len(theirs)) if theirs else np.nan
        for ours, theirs in pairs
    ]
    return mean_of(np.array(scores))
