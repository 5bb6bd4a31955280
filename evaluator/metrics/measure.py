"""A metric's result, in a form that can be resampled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Measure:
    """A row of statistics per image, and the formula that turns a sum of rows into a score.

    Corpus BLEU and METEOR are not means over images, but every metric is a function of sums.
    That gives the score of the whole set, of one image and of a bootstrap sample alike.
    """

    statistics: np.ndarray
    formula: Callable[[np.ndarray], np.ndarray]
    scores: np.ndarray | None = None

    @property
    def value(self) -> float:
        return float(self.formula(self.statistics.sum(axis=0)))

    @property
    def per_image(self) -> np.ndarray:
        """NaN marks an image that the metric leaves out."""
        return self.formula(self.statistics) if self.scores is None else self.scores


def mean_of(scores: np.ndarray) -> Measure:
    """The mean of `scores`, leaving out any that is NaN."""
    counted = ~np.isnan(scores)
    statistics = np.array([np.where(counted, scores, 0), counted]).T
    return Measure(statistics, lambda sums: ratio(sums[..., 0], sums[..., 1]), scores)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, and 0 where there is nothing to divide by."""
    return numerator / np.where(denominator == 0, np.inf, denominator)
