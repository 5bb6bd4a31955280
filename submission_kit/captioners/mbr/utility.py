"""What a reranker maximises: a weighted sum of any metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evaluator.errors import InputError
from evaluator.metrics.base import Metric, MetricOptions
from evaluator.metrics.registry import find_metric
from submission_kit.captioners.base import Context

AUTO = "auto"


@dataclass(frozen=True)
class Utility:
    """u(c, y) = sum_i a_i metric_i(c, y), with weights a that sum to one."""

    terms: tuple[tuple[Metric, float], ...]

    @classmethod
    def named(
        cls, weights: Mapping[str, float], models: Mapping[str, str], context: Context
    ) -> Self:
        """The utility of metrics by name. `auto` is the selection metric; `models` stand in."""
        options, total, terms = MetricOptions(context.edition), sum(weights.values()), []
        for name, weight in weights.items():
            metric = (
                context.selection
                if name == AUTO
                else find_metric(name, replace(options, model=models.get(name), meteor=False))
            )
            if metric.task != "captions" or metric.needs_images:
                raise InputError(f"{name} cannot be a utility: it must compare two captions.")
            terms.append((metric, weight / total))
        return cls(tuple(terms))

    def within(self, captions: Sequence[str]) -> Self:
        """With the idf, or whatever else depends on the whole set, of the labelled captions."""
        return type(self)(tuple((metric.within(captions), weight) for metric, weight in self.terms))

    def prepare(self, texts: Sequence[str]) -> None:
        """Let a metric that runs a model embed many texts at once."""
        for metric, _ in self.terms:
            if prepare := getattr(metric, "prepare", None):
                prepare(texts)

    def pairwise(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        scores = [weight * metric.pairwise(candidates, references) for metric, weight in self.terms]
        return np.nan_to_num(np.sum(scores, axis=0))
