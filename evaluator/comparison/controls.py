"""Checks on whether a score owes anything to the images."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from evaluator.metrics.base import Metric, MetricOptions
from evaluator.metrics.registry import find_metric
from evaluator.metrics.scored import Pairs, Scores, described


def distinct_outputs(predictions: Iterable[str]) -> int:
    """How many different texts there are, apart from letter case and spacing."""
    return len({" ".join(text.lower().split()) for text in predictions})


def shuffled(pairs: Pairs, seed: int = 0) -> Pairs:
    """Every prediction moved to another image.

    A run that scores no better than this has learned the captions' style, and no more.
    """
    ring = np.random.default_rng(seed).permutation(len(pairs.ids))
    donors = np.empty_like(ring)
    donors[ring] = np.roll(ring, 1)
    return replace(pairs, candidates=[pairs.candidates[donor] for donor in donors.tolist()])


def main_score(metric: Metric, pairs: Pairs) -> Scores:
    """The main score alone, which is all that a control needs."""
    measure = metric.measure_main(pairs.candidates, pairs.references, pairs.images)
    return described(metric, pairs.ids, {metric.main: measure})


def shuffled_score(  # Going: use `shuffled`.
    predictions: Mapping[str, str],
    references: Mapping[str, str],
    metric: str = "imageclef",
    text: str | None = None,
    seed: int = 0,
) -> float:
    ids = tuple(references)
    pairs = Pairs(ids, [predictions[image] for image in ids], list(references.values()))
    return main_score(
        find_metric(metric, MetricOptions(text=text)), shuffled(pairs.by_id(), seed)
    ).main


def verbatim_share(references: Collection[str], training: Iterable[str]) -> float:
    """The share of references that a run could copy, letter for letter, from training."""
    seen = set(training)
    return sum(reference in seen for reference in references) / len(references)
