"""Further figures of a comparison, from the per-image statistics that it was made of."""

from collections.abc import Collection
from statistics import fmean

import numpy as np

from evaluator.comparison.table import Comparison

# Corpus BLEU gives a caption without a match some millionths, which are no win.
TIE = 5e-5


def best_score(comparison: Comparison, key: str) -> float:
    return max(row.scores[key].value for row in comparison.rows if key in row.scores)


def score_on(comparison: Comparison, label: str, ids: Collection[str]) -> float | None:
    """A row's main score on some of the studies. None if it covers none of them."""
    key = comparison.main
    rows = [row for row, name in enumerate(comparison.ids[key]) if name in ids]
    if not rows or label not in comparison.columns[key]:
        return None
    return fmean(measure.on(rows).value for measure in comparison.columns[key][label])


def per_study(comparison: Comparison) -> dict[str, np.ndarray]:
    """Each row's main score for each study of `comparison.ids`, as a mean over its seeds."""
    return {
        label: np.mean([measure.per_image for measure in seeds], axis=0)
        for label, seeds in comparison.columns[comparison.main].items()
    }


def wins(comparison: Comparison) -> dict[str, dict[str, float]]:
    """For each row and each other row, the share of studies on which the first scores higher."""
    scores = per_study(comparison)
    return {
        label: {
            other: int(np.sum(ours - theirs > TIE)) / (int(np.sum(~np.isnan(ours))) or 1)
            for other, theirs in scores.items()
            if other != label
        }
        for label, ours in scores.items()
    }
