"""The expected word overlap of any text with an image's unknown caption, in closed form.

Like BERTScore with idf, the overlap is an F-measure in which rare words weigh more. For a text c,
a caption y and words' weights w = idf^2, with |c| the summed weight of a text's words:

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
# The b above. Generated sentences are shorter than captions, so recall is what they lack.
RECALL = 2.0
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
        weights, visual, means: Each column's w, v and mean q.
        typical: The size m.
        regression: Predicts q and z from an image's vector.
    """

    columns: np.ndarray
    weights: np.ndarray
    visual: np.ndarray
    means: np.ndarray
    typical: float
    regression: KernelRidge

    @classmethod
    def fit(
        cls, vectors: np.ndarray, captions: Sequence[str], cases: np.ndarray, ridge: float
    ) -> Self:
        from scipy.sparse import hstack

        rows = [_columns(caption) for caption in captions]
        counts = Counter(column for row in rows for column in row)
        common = [column for column, n in counts.most_common(MOST_COLUMNS) if n >= MINIMUM_COUNT]

        def weight(column: str) -> float:
            holders = counts[f"{column.partition(' ')[0]} 0"]
            return float(np.log((len(rows) + 1) / (holders + 1)) ** 2)

        every = {column: weight(column) for column in counts}
        sizes = np.array([sum(map(every.__getitem__, row)) for row in rows])
        typical = max(TYPICAL_SHARE * float(sizes.mean()), 1.0)
        shares = (1 / (typical + RECALL * sizes))[:, None]
        holds = multi_hot(rows, common)
        targets = hstack([holds * shares, shares], format="csr")
        fitted = RidgeProblem(vectors, targets, 1 / np.bincount(cases)[cases]).solve(ridge)
        fitted = fitted._replace(coefficients=fitted.coefficients.astype(np.float32))
        holders, weights = holds.sum(axis=0), np.array([every[column] for column in common])
        visual = visualness(holds, vectors) * holders / (holders + HALF_TRUSTED)
        means = holds.T @ shares[:, 0] / len(rows)
        return cls(np.array(common, str), weights, visual, means, typical, fitted)

    def encode(self, texts: Sequence[str]) -> "csr_array":
        """`[text, column]`: 1 where the text has the column."""
        return multi_hot(map(_columns, texts), self.columns)

    def expected(self, encoded: "csr_array", predicted: np.ndarray) -> np.ndarray:
        """E[F] as `[image, text]`, from `encode` and what `regression` predicts for the images."""
        q, z = predicted[:, :-1], predicted[:, -1:].clip(0, 0.9 / self.typical)
        matched, sizes = (encoded @ (self.weights * q).T).T, encoded @ self.weights
        return (1 + RECALL) * matched / (1 + z * (sizes - self.typical))

    def relevance(self, encoded: "csr_array", predicted: np.ndarray) -> np.ndarray:
        """The relevance as `[image, text]`, from the same arguments as `expected`."""
        ratios = (predicted[:, :-1].clip(0) / self.means + SMOOTHING) / (1 + SMOOTHING)
        return (encoded @ (self.visual * np.log(ratios)).T).T

    def save(self, path: Path) -> None:
        arrays = self._asdict()
        np.savez(path, **arrays.pop("regression")._asdict(), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            regression = KernelRidge(*(stored[name] for name in KernelRidge._fields))
            return cls(**{name: stored[name] for name in cls._fields[:-1]}, regression=regression)


def visualness(holds: "csr_array", vectors: np.ndarray) -> np.ndarray:
    """How alike the n images of each word look: the root of their unit vectors' mean dot product.

    That mean is (|sum|^2 - n) / (n (n - 1)). `holds` is `[image, word]`.
    """
    counts = np.ravel(holds.sum(axis=0))
    products = np.square(holds.T.astype(vectors.dtype) @ vectors).sum(axis=1) - counts
    return np.sqrt(products.clip(0) / (counts * (counts - 1)).clip(1))


def _columns(text: str) -> list[str]:
    return [f"{token} {use}" for token, use in uses(rouge_tokens(text))]
