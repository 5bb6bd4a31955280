"""CheXbert (Smit et al. 2020): whether two chest X-ray reports state the same observations.

A model labels both reports. With TP the observations that both state, precision is TP over those
of the candidate, recall is TP over those of the reference, and F1 is 2 TP over the two together.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np

from evaluator.metrics.measure import Measure, ratio_of_sums
from submission_kit.metrics.base import ModelMetric
from submission_kit.metrics.classifier import Classifier
from submission_kit.metrics.model_files import OfficialModel
from submission_kit.metrics.tokenizer import Input

OBSERVATIONS = (
    *("enlarged cardiomediastinum", "cardiomegaly", "lung opacity", "lung lesion", "edema"),
    *("consolidation", "pneumonia", "atelectasis", "pneumothorax", "pleural effusion"),
    *("pleural other", "fracture", "support devices", "no finding"),
)
MAIN_FIVE = ("cardiomegaly", "edema", "consolidation", "atelectasis", "pleural effusion")
# The classes of a head. That for "no finding" has only the first two.
BLANK, POSITIVE, NEGATIVE, UNCERTAIN = range(4)
HEADS = {
    f"linear_heads.{n}": 2 if name == "no finding" else 4 for n, name in enumerate(OBSERVATIONS)
}


class Variant(NamedTuple):
    """One way to turn labels into a score. Papers differ in each of these choices."""

    uncertain: str
    observations: tuple[str, ...]
    average: str
    score: str

    @property
    def key(self) -> str:
        """It names the choices that differ from the main score's."""
        parts = ["chexbert", str(len(self.observations)), self.average, self.score]
        parts.append(f"uncertain_{self.uncertain}")
        return "_".join(p for p in parts if p not in {"14", "micro", "f1", "uncertain_positive"})

    @property
    def title(self) -> str:
        score = {"f1": "F1", "precision": "P", "recall": "R"}[self.score]
        uncertain = ", uncertain negative" if self.uncertain == "negative" else ""
        return f"CheXbert-{len(self.observations)} {self.average} {score}{uncertain}"

    def measure(self, candidates: np.ndarray, references: np.ndarray) -> Measure:
        """From the labels of both sides."""
        columns = [OBSERVATIONS.index(name) for name in self.observations]
        present = [POSITIVE, UNCERTAIN] if self.uncertain == "positive" else [POSITIVE]
        stated, true = (1 * np.isin(side[:, columns], present) for side in (candidates, references))
        totals = {"f1": (stated + true) / 2, "precision": stated, "recall": true}[self.score]
        if self.average == "micro":
            return ratio_of_sums((stated * true).sum(axis=1), totals.sum(axis=1))
        return ratio_of_sums(stated * true, totals)


VARIANTS = [
    Variant(*choices)
    for choices in product(
        ("positive", "negative"),
        (OBSERVATIONS, MAIN_FIVE),
        ("micro", "macro"),
        ("f1", "precision", "recall"),
    )
]


class CheXbert(ModelMetric):
    name = "chexbert"
    official = OfficialModel(
        "StanfordAIMI/RRG_scorers", "chexbert.pth", "google-bert/bert-base-uncased"
    )
    model_types = ("bert",)
    plain_titles: ClassVar = {variant.key: variant.title for variant in VARIANTS}

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.model, HEADS, pooled=False)

    def inputs(self, reports: Sequence[str]) -> list[Input]:
        tokenizer, room = self.model.tokenizer, self.model.longest_input - 2
        ids = tokenizer([" ".join(report.split()) for report in reports])
        return [Input((tokenizer.start, *text[:room], tokenizer.end)) for text in ids]

    def labels(self, reports: Sequence[str]) -> np.ndarray:
        """The class of each observation (a column) in each report (a row)."""
        logits = self.classifier.logits(self.inputs(reports), "CheXbert")
        heads = np.split(logits, np.cumsum(list(HEADS.values()))[:-1], axis=1)
        return np.column_stack([head.argmax(axis=1) for head in heads])

    def _measure(self, candidates: Sequence[str], references: Sequence[str]) -> dict[str, Measure]:
        labels = np.split(self.labels([*candidates, *references]), [len(candidates)])
        return {variant.key: variant.measure(*labels) for variant in VARIANTS}
