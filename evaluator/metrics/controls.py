"""Checks on whether a score owes anything to the images."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from evaluator.metrics.base import Metric
from evaluator.metrics.scored import Pairs, Scores, described


def distinct_outputs(predictions: Iterable[str]) -> int:
    """How many different texts there are, apart from letter case and spacing."""
    return len({" ".join(text.lower().split()) for text in predictions})


def shuffled(pairs: Pairs) -> Pairs:
    """Every prediction moved to another image, always in the same way.

    A run that scores no better than this has learned the captions' style, and no more.
    """
    ring = np.random.default_rng(0).permutation(len(pairs.ids))
    donors = np.empty_like(ring)
    donors[ring] = np.roll(ring, 1)
    return replace(pairs, candidates=[pairs.candidates[donor] for donor in donors.tolist()])


def main_score(metric: Metric, pairs: Pairs) -> Scores:
    """The main score alone, which is all that a control needs."""
    measure = metric.measure_main(pairs.candidates, pairs.references, pairs.images)
    return described(metric, pairs.ids, {metric.main: measure})


def verbatim_share(references: Collection[str], training: Iterable[str]) -> float:
    """The share of references that a run could copy, letter for letter, from training."""
    seen = set(training)
    return sum(reference in seen for reference in references) / len(references)
