"""From an image to a distribution over its reference caption, as weights on the labelled ones.

    p(y | x) = sum_k s_k [y = y_k] + (1 - sum_k s_k) sum_j w_j [y = y_j]

With probability s_k the image has the very caption of its neighbour k (see `case_matching`).
Otherwise its caption is new, and the captions j of a pool stand in for it. Their weights are those
of kernel ridge regression, w = k(x, X) (K + ridge C)^-1, as in structured prediction by Ciliberto
et al. (2016). C holds the size of each study's case, so that a case counts once.
"""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from submission_kit.captioners.mbr.case_matching import CaseMatcher, Matches
from submission_kit.captioners.retrieval.kernel_ridge import kernel

# Run folders of format 1 store these arrays under other names, and may leave out two.
FORMAT_1_NAMES = {
    "strong": "damping",
    "flattened": "whitened",
    "crowding": "hubness",
    "share_weights": "logit_weights",
    "smoother": "inverse",
}
FORMAT_1_VALUES: dict[str, Any] = {"kept": np.empty(0), "sharpness": 3.0}


class Posterior(NamedTuple):
    """The s and w above, with a row for each image. A row of `weights` sums to one."""

    matches: Matches
    weights: np.ndarray


class PoolRegression(NamedTuple):
    """The pool's vectors X, and (K + ridge C)^-1."""

    pool: np.ndarray
    inverse: np.ndarray
    sharpness: float

    @classmethod
    def fit(cls, pool: np.ndarray, cases: np.ndarray, ridge: float, sharpness: float) -> Self:
        from scipy.linalg import inv

        penalised = kernel(pool, pool, sharpness) + np.diag(ridge * np.bincount(cases)[cases])
        return cls(pool.copy(), inv(penalised.astype(pool.dtype), check_finite=False), sharpness)

    def weights(self, vectors: np.ndarray) -> np.ndarray:
        return _summing_to_one(kernel(vectors, self.pool, self.sharpness) @ self.inverse)

    def held_out_weights(self, cases: np.ndarray) -> np.ndarray:
        """The weights that each study of the pool would get if its whole case were unlabelled.

        With A the inverse, they are -(A_cc)^-1 A_c for the studies c of a case.
        """
        weights = np.empty_like(self.inverse)
        for case in np.unique(cases):
            own = np.flatnonzero(cases == case)
            weights[own] = -np.linalg.solve(self.inverse[np.ix_(own, own)], self.inverse[own])
            weights[np.ix_(own, own)] = 0
        return _summing_to_one(weights)


class PosteriorModel(NamedTuple):
    """Both parts of the distribution, and the centre that their vectors were fused around."""

    centre: np.ndarray
    matcher: CaseMatcher
    regression: PoolRegression

    def posterior(self, vectors: np.ndarray) -> Posterior:
        return Posterior(self.matcher.match(vectors), self.regression.weights(vectors))

    def save(self, path: Path) -> None:
        np.savez(path, centre=self.centre, **self.matcher._asdict(), **self.regression._asdict())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            arrays = FORMAT_1_VALUES | {FORMAT_1_NAMES.get(key, key): stored[key] for key in stored}
        return cls(
            arrays["centre"],
            CaseMatcher(*map(arrays.__getitem__, CaseMatcher._fields)),
            PoolRegression(*map(arrays.__getitem__, PoolRegression._fields)),
        )


def _summing_to_one(weights: np.ndarray) -> np.ndarray:
    return weights + (1 - weights.sum(axis=1, keepdims=True)) / weights.shape[1]
