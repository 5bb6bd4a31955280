"""The expected word overlap of any text with an image's unknown caption, in closed form.

The overlap is the sum of two F-measures: one in which rare words weigh more, as in BERTScore with
idf, and ROUGE-1. For a text c, a caption y and words' weights w, which are idf^2 and 1, with |c|
the summed weight of a text's words:

    F(c, y) = (1 + b) sum_t w_t [t in c] [t in y] / (|c| + b |y|)

With a typical size m in place of |c|, the parts that depend on y are [t in y] / (m + b |y|) and
1 / (m + b |y|). Kernel ridge regression predicts them from the image, as q_t and z, and so

    E[F(c, y) | x] = (1 + b) sum_t w_t [t in c] q_t / (1 + z (|c| - m))

to first order. One sparse product then scores every text for an image.

Overlap does not penalise a word that the image makes unlikely. The relevance of a text does:

    relevance(c, x) = sum_t v_t [t in c] log(q_t / mean q_t)

This is the pointwise mutual information of each word with the image, weighted by its visualness v.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from evaluator.text.preprocessing import rouge_tokens
from submission_kit.captioners.mbr.vocabulary import uses
from submission_kit.captioners.retrieval.kernel_ridge import KernelRidge, RidgeProblem
from submission_kit.multi_hot import multi_hot

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_COLUMNS = 4000
MINIMUM_COUNT = 2
# For each F-measure, the power of the idf in w, and b. Generated sentences are shorter than
# captions, so recall of the rare words is what they lack.
POWERS, RECALLS = (2, 0), (2.0, 1.0)
SHARPNESS = 2.0
# m, as a share of the mean caption's size.
TYPICAL_SHARE = 0.5
# The share of its mean that is added to q, so that a word's logarithm stays finite.
SMOOTHING = 0.3
# A word of this many captions keeps half its visualness, which is noisy for a rare one.
HALF_TRUSTED = 5


class WordOverlap(NamedTuple):
    """The fitted model of the equations above.

    Attributes:
        columns: Each is a word and which use of it, such as `mass 0` for the first.
        weights, typical: For each F-measure, the columns' w and the size m.
        visual, means: Each column's v, and its mean q under the first F-measure.
        regression: Predicts each F-measure's q and z from an image's vector.
    """

    columns: np.ndarray
    weights: np.ndarray
    visual: np.ndarray
    means: np.ndarray
    typical: np.ndarray
    regression: KernelRidge

    @classmethod
    def fit(
        cls, vectors: np.ndarray, captions: Sequence[str], cases: np.ndarray, ridge: float
    ) -> Self:
        from scipy.sparse import hstack

        rows = [_columns(caption) for caption in captions]
        counts = Counter(column for row in rows for column in row)
        columns = [column for column, _ in counts.most_common()]
        kept = min(MOST_COLUMNS, sum(count >= MINIMUM_COUNT for count in counts.values()))
        holders = np.array([counts[f"{column.partition(' ')[0]} 0"] for column in columns])
        weights = np.log((len(rows) + 1) / (holders + 1)) ** np.array(POWERS)[:, None]
        holds = multi_hot(rows, columns)
        sizes, holds = holds @ weights.T, holds[:, :kept]
        typical = (TYPICAL_SHARE * sizes.mean(axis=0)).clip(1)
        shares = np.hsplit(1 / (typical + RECALLS * sizes), len(POWERS))
        targets = hstack([part for share in shares for part in (holds * share, share)], "csr")
        by_case = 1 / np.bincount(cases)[cases]
        fitted = RidgeProblem(vectors, targets, by_case, sharpness=SHARPNESS).solve(ridge)
        fitted = fitted._replace(coefficients=fitted.coefficients.astype(np.float32))
        holders = holds.sum(axis=0)
        visual = visualness(holds, vectors) * holders / (holders + HALF_TRUSTED)
        means = holds.T @ shares[0][:, 0] / len(rows)
        return cls(np.array(columns[:kept], str), weights[:, :kept], visual, means, typical, fitted)

    def encode(self, texts: Sequence[str]) -> csr_array:
        """`[text, column]`: 1 where the text has the column."""
        return multi_hot(map(_columns, texts), self.columns)

    def expected(self, encoded: csr_array, predicted: np.ndarray) -> np.ndarray:
        """The summed E[F] as `[image, text]`, from `encode` and the output of `regression`."""
        total = np.zeros((len(predicted), encoded.shape[0]))
        parts = np.hsplit(predicted, len(self.weights))
        for part, w, m, b in zip(parts, self.weights, self.typical, RECALLS, strict=False):
            q, z = part[:, :-1], part[:, -1:].clip(0, 0.9 / m)
            total += (1 + b) * (encoded @ (w * q).T).T / (1 + z * (encoded @ w - m))
        return total

    def relevance(self, encoded: csr_array, predicted: np.ndarray) -> np.ndarray:
        """The relevance as `[image, text]`, from the same arguments as `expected`."""
        q = predicted[:, : len(self.means)].clip(0)
        ratios = (q / self.means + SMOOTHING) / (1 + SMOOTHING)
        return (encoded @ (self.visual * np.log(ratios)).T).T

    def save(self, path: Path) -> None:
        arrays = self._asdict()
        np.savez(path, **arrays.pop("regression")._asdict(), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            regression = KernelRidge(*(stored[name] for name in KernelRidge._fields))
            own = cls(**{name: stored[name] for name in cls._fields[:-1]}, regression=regression)
        # A stored run may have the first F-measure alone.
        return own._replace(weights=np.atleast_2d(own.weights), typical=np.ravel(own.typical))


def visualness(holds: csr_array, vectors: np.ndarray) -> np.ndarray:
    """How alike the n images of each word look: the root of their unit vectors' mean dot product.

    That mean is (|sum|^2 - n) / (n (n - 1)). `holds` is `[image, word]`.
    """
    counts = np.ravel(holds.sum(axis=0))
    products = np.square(holds.T.astype(vectors.dtype) @ vectors).sum(axis=1) - counts
    return np.sqrt(products.clip(0) / (counts * (counts - 1)).clip(1))


def _columns(text: str) -> list[str]:
    return [f"{token} {use}" for token, use in uses(rouge_tokens(text))]
