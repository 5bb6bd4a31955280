"""BLEURT (Sellam et al. 2020): a model that was trained to rate a text against its reference."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from evaluator.metrics.measure import Measure, mean_of
from evaluator.text.preprocessing import rouge_text
from submission_kit.metrics.base import ModelMetric
from submission_kit.metrics.classifier import Classifier
from submission_kit.metrics.model_files import OfficialModel
from submission_kit.metrics.tokenizer import Input, share_room


class BLEURT(ModelMetric):
    name = "bleurt"
    official = OfficialModel("lucadiliello/BLEURT-20-D12")
    model_types = ("bleurt",)
    plain_titles: ClassVar = {"bleurt": "BLEURT"}

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.model, {"classifier": 1}, pooled=True)

    def inputs(self, candidates: Sequence[str], references: Sequence[str]) -> list[Input]:
        """[CLS] reference [SEP] candidate [SEP], after ImageCLEF's preprocessing."""
        tokenizer, room = self.model.tokenizer, self.model.longest_input - 3
        sides = (tokenizer(list(map(rouge_text, texts))) for texts in (references, candidates))
        start, end = tokenizer.start, tokenizer.end
        pairs = (share_room(first, second, room) for first, second in zip(*sides, strict=True))
        return [
            Input((start, *reference, end, *candidate, end), len(reference) + 2)
            for reference, candidate in pairs
        ]

    def _measure(self, candidates: Sequence[str], references: Sequence[str]) -> dict[str, Measure]:
        logits = self.classifier.logits(self.inputs(candidates, references), self.titles[self.main])
        return {self.name: mean_of(logits[:, 0])}
