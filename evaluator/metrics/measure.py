"""A metric's result, in a form that can be resampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Formula = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Measure:
    """A row of statistics per image, and the formula that turns a sum of rows into a score.

    Corpus BLEU and METEOR are not means over images, but every metric is a function of sums.
    That gives the score of the whole set, of one image and of a bootstrap sample alike.
    """

    statistics: np.ndarray
    formula: Formula
    scores: np.ndarray | None = None

    @property
    def value(self) -> float:
        # Sorted and in one layout, so that neither the images' order nor storing moves a digit.
        return float(self.formula(np.sort(np.asfortranarray(self.statistics), axis=0).sum(axis=0)))

    @property
    def per_image(self) -> np.ndarray:
        """Each image's score, which is NaN if the metric leaves the image out."""
        return self.formula(self.statistics) if self.scores is None else self.scores

    def on(self, rows: Sequence[int]) -> Measure:
        """The same measure of only some images."""
        rows = list(rows)
        scores = None if self.scores is None else self.scores[rows]
        return Measure(self.statistics[rows], self.formula, scores)


def mean_of(scores: ArrayLike) -> Measure:
    """The mean of one score per image, leaving out any that is NaN."""
    scores = np.asarray(scores, dtype=float)
    counted = ~np.isnan(scores)
    statistics = np.array([np.where(counted, scores, 0), counted]).T
    return Measure(statistics, mean_ratio, scores)


def ratio_of_sums(numerators: ArrayLike, denominators: ArrayLike) -> Measure:
    """The sum of `numerators` over the sum of `denominators`, as in a micro-averaged F1.

    Both have a row per image. With a column per label, the score is the mean of the labels'
    ratios, as in a macro-averaged F1.
    """
    return Measure(np.column_stack([numerators, denominators]).astype(float), mean_ratio)


def mean_ratio(sums: np.ndarray) -> np.ndarray:
    """The mean of the first half of the columns over the second half, column by column."""
    return ratio(*np.split(sums, 2, axis=-1)).mean(axis=-1)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, and 0 where there is nothing to divide by."""
    return numerator / np.where(denominator == 0, np.inf, denominator)
