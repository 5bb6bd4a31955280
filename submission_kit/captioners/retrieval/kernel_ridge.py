"""Kernel ridge regression that learns from every labelled study, in time linear in their number.

The function is f(x) = k(x, Z) A, over m landmarks Z (Nyström's method; Williams and Seeger 2001).
With K = k(X, Z), the studies' weights W and their targets Y, the coefficients A solve

    (K' W K + ridge k(Z, Z)) A = K' W Y.

When every study is a landmark, this is exact kernel ridge regression. scikit-learn's `Nystroem`
would hold all of K at once, which takes gigabytes for a campaign's data.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LANDMARKS = 6000
SHARPNESS = 3.0
ROWS_PER_BLOCK = 2048
# Added to the diagonal of k(Z, Z), which is singular where two landmarks are the same image.
JITTER = 1e-3


def kernel(vectors: np.ndarray, landmarks: np.ndarray, sharpness: float) -> np.ndarray:
    """1 + exp(sharpness (x.z - 1)), a Gaussian kernel on unit vectors; at sharpness 0, 1 + x.z.

    The constant lets the regression fit the mean at almost no cost.
    """
    similarities = (vectors @ landmarks.T).astype(np.float64, copy=False)
    return 1 + (np.exp(sharpness * (similarities - 1)) if sharpness else similarities)


class KernelRidge(NamedTuple):
    """A fitted regression. `np.savez(path, **model._asdict())` stores it."""

    landmarks: np.ndarray
    coefficients: np.ndarray
    sharpness: float

    def predict(self, vectors: np.ndarray) -> np.ndarray:
        """`[study, target]`, in float64 so that the rest of a batch hardly affects the rounding."""
        landmarks = self.landmarks.astype(np.float64)
        coefficients = self.coefficients.astype(np.float64, copy=False)
        parts = (vectors[block] for block in _blocks(len(vectors)))
        return np.vstack([kernel(part, landmarks, self.sharpness) @ coefficients for part in parts])


class RidgeProblem:
    """The sums of the equation above, from which each ridge is solved without another pass.

    Args:
        vectors: Unit vectors in a random order, since the first ones become the landmarks.
        targets: `[study, target]`, dense or sparse.
        weights: How much each study counts. The default is 1.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        targets: np.ndarray | csr_array,
        weights: np.ndarray | None = None,
        *,
        sharpness: float = SHARPNESS,
        landmarks: int = LANDMARKS,
    ) -> None:
        self.sharpness = sharpness
        weights = np.ones(len(vectors)) if weights is None else weights
        self.landmarks = vectors[:landmarks].copy()
        size = len(self.landmarks)
        self._penalty = JITTER * np.eye(size)
        self._gram, self._moments = np.zeros((size, size)), np.zeros((targets.shape[1], size))
        for block in _blocks(len(vectors)):
            rows = kernel(vectors[block], self.landmarks, sharpness)
            self._penalty[block] += rows[: len(self._penalty[block])]
            roots = np.sqrt(weights[block])[:, None]
            rows *= roots
            self._gram += rows.T @ rows
            rows *= roots
            self._moments += targets[block].T @ rows

    def solve(self, ridge: float) -> KernelRidge:
        from scipy.linalg import cho_solve

        coefficients = cho_solve((self._factor(ridge), True), self._moments.T, check_finite=False)
        return KernelRidge(self.landmarks, coefficients, self.sharpness)

    def _factor(self, ridge: float) -> np.ndarray:
        from scipy.linalg import cholesky

        return cholesky(self._gram + ridge * self._penalty, lower=True, check_finite=False)


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + ROWS_PER_BLOCK) for start in range(0, count, ROWS_PER_BLOCK))
