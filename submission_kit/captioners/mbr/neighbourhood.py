"""From an image's features to a belief about its caption, as weights on the labelled captions.

The belief has two parts. The image may have the very caption of a close neighbour, as images of
one case do. Otherwise its caption is new, and resembles a blend of the labelled ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from submission_kit.nearest import nearest, normalised

# The first studies, a seeded sample, are the ones blended and tuned on. Neighbours come from all.
POOL = 3500
NEIGHBOURS = 5
# How many studies show what an ordinary similarity is around an image.
CROWD = 10
FLATTENED_DIRECTIONS = 48
# Searching all directions costs studies squared. Above this many, only the main ones are kept.
MOST_STUDIES_MATCHED_IN_FULL = 120_000
KEPT_DIRECTIONS = 768
KERNEL_SHARPNESS = 3
# Keeps the share model finite where no caption repeats, or every one does.
WEIGHT_PENALTY = 0.01
ROWS_PER_BLOCK = 256


class Belief(NamedTuple):
    """One row per image.

    Attributes:
        rows, similarities: its nearest labelled studies.
        shares: for each of those, the probability that the image has the same caption.
        blend: weights on the pool, which sum to one, that stand for a new caption.
    """

    rows: np.ndarray
    similarities: np.ndarray
    shares: np.ndarray
    blend: np.ndarray

    @property
    def novelty(self) -> np.ndarray:
        return 1 - self.shares.sum(axis=1)


@dataclass
class Neighbourhood:
    """Two spaces over the fused features: the plain one to blend, a flattened one to match cases.

    Attributes:
        crowding: how close each labelled study is to the other cases around it.
        share_weights: a conditional logit over an image's neighbours and "none of them".
        smoother: the inverse matrix of a kernel ridge regression on the pool.
        kept: the directions that the flattened space is narrowed to. Empty if it has them all.
    """

    centre: np.ndarray
    pool: np.ndarray
    strong: np.ndarray
    flattened: np.ndarray
    crowding: np.ndarray
    share_weights: np.ndarray
    smoother: np.ndarray
    kept: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def fit(
        cls,
        features: Sequence[np.ndarray],
        captions: np.ndarray,
        cases: np.ndarray,
        ridge: float,
        narrow: bool = False,
    ) -> Self:
        """Fit on one matrix per encoder, and on numbers that stand for captions and cases."""
        centre = centre_of(features)
        pool = fused([matrix[:POOL] for matrix in features], centre)
        strong = _strong_directions(pool)
        kept = _main_directions(pool, KEPT_DIRECTIONS)[1] if narrow else np.empty(0)
        flattened = np.empty((len(cases), len(kept) or pool.shape[1]), np.float32)
        for start in range(0, len(cases), POOL):
            vectors = fused([matrix[start : start + POOL] for matrix in features], centre)
            flattened[start : start + POOL] = _flattened(vectors, strong, kept)
        crowding = _crowding(flattened, cases)
        share_weights = _fit_shares(flattened, crowding, captions, cases)
        smoother = fit_smoother(pool, cases[:POOL], ridge)
        return cls(centre, pool, strong, flattened, crowding, share_weights, smoother, kept)

    def believe(self, features: Sequence[np.ndarray]) -> Belief:
        """Each image is judged alone. Float64 keeps the rest of the batch out of its rounding."""
        vectors = fused([matrix.astype(np.float64) for matrix in features], self.centre)
        queries = _flattened(vectors, self.strong, self.kept).astype(np.float32)
        rows, similarities = nearest(queries, self.flattened, 2 * CROWD)
        evidence = _evidence(similarities, self.crowding[rows])
        shares = np.exp(_log_shares(evidence, self.share_weights)[:, :-1])
        blend = _summing_to_one(_kernel(vectors @ self.pool.T) @ self.smoother)
        return Belief(rows[:, :NEIGHBOURS], similarities[:, :NEIGHBOURS], shares, blend)

    def save(self, path: Path) -> None:
        np.savez(path, **{part.name: getattr(self, part.name) for part in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)


def centre_of(features: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([_rooted(matrix[:POOL]).mean(axis=0) for matrix in features])


def fused(features: Sequence[np.ndarray], centre: np.ndarray) -> np.ndarray:
    """Centred unit vectors in which every encoder has the same say."""
    centres = np.split(centre, np.cumsum([matrix.shape[1] for matrix in features])[:-1])
    parts = [normalised(_rooted(part) - mean) for part, mean in zip(features, centres, strict=True)]
    return np.hstack(parts) / len(parts) ** 0.5


def held_out_blends(smoother: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """The blend that each study would get if its whole case were unlabelled, in closed form."""
    blends = np.empty_like(smoother)
    for case in np.unique(cases):
        own = np.flatnonzero(cases == case)
        blends[own] = -np.linalg.solve(smoother[np.ix_(own, own)], smoother[own])
        blends[np.ix_(own, own)] = 0
    return _summing_to_one(blends)


def _rooted(matrix: np.ndarray) -> np.ndarray:
    """Keeps a few large activations from deciding everything."""
    return np.sign(matrix) * np.sqrt(np.abs(matrix))


def _main_directions(pool: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Their strengths, and the directions as rows."""
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(pool, count, n_iter=3, random_state=0)[1:]


def _strong_directions(pool: np.ndarray) -> np.ndarray:
    """The main directions, each scaled to what must go for it to be no stronger than the last."""
    strengths, directions = _main_directions(pool, min(FLATTENED_DIRECTIONS, len(pool) // 8 + 1))
    return directions * np.sqrt(1 - strengths[-1] / (strengths + 1e-9))[:, None]


def _flattened(vectors: np.ndarray, strong: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Modality and anatomy dominate the features, but say little about which patient this is."""
    flat = vectors - vectors @ strong.T @ strong
    return normalised(flat @ kept.T if len(kept) else flat)


def _crowding(vectors: np.ndarray, cases: np.ndarray) -> np.ndarray:
    crowding = np.empty(len(vectors), np.float32)
    count = min(CROWD, len(vectors))
    for start in range(0, len(vectors), ROWS_PER_BLOCK):
        block = slice(start, start + ROWS_PER_BLOCK)
        similarities = vectors[block] @ vectors[:POOL].T
        similarities[cases[block, None] == cases[:POOL]] = 0
        crowding[block] = np.partition(similarities, -count)[:, -count:].mean(axis=1)
    return crowding


def _evidence(similarities: np.ndarray, crowding: np.ndarray) -> np.ndarray:
    """`[image, neighbour, clue]`: how close a neighbour is, and how close others are to both."""
    near, crowd = similarities[:, :NEIGHBOURS], similarities[:, -CROWD:].mean(axis=1, keepdims=True)
    clues = (1, near, near[:, :1] - near, crowd, crowding[:, :NEIGHBOURS])
    return np.stack(np.broadcast_arrays(*clues), axis=-1)


def _log_shares(evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The last column is for a caption that no neighbour has."""
    logits = np.pad(evidence @ weights, ((0, 0), (0, 1)))
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _fit_shares(
    vectors: np.ndarray, crowding: np.ndarray, captions: np.ndarray, cases: np.ndarray
) -> np.ndarray:
    """Ask about each study twice: with the rest of its case among the neighbours, and without.

    That labelled images share cases is thus taken as no promise that new images will.
    """
    from scipy.optimize import minimize

    everyone, count = np.arange(len(vectors)), min(2 * CROWD, len(vectors))
    evidence, matches = [], []
    for start in range(0, min(POOL, len(vectors)), ROWS_PER_BLOCK):
        asking = everyone[:POOL][start : start + ROWS_PER_BLOCK, None]
        similarities = vectors[asking[:, 0]] @ vectors.T
        for hidden in (asking == everyone, cases[asking] == cases):
            similarities[hidden] = -1
            rows = np.argpartition(-similarities, count - 1)[:, :count]
            rows = np.take_along_axis(
                rows, np.argsort(-np.take_along_axis(similarities, rows, 1)), 1
            )
            evidence.append(_evidence(np.take_along_axis(similarities, rows, 1), crowding[rows]))
            same = (captions[rows] == captions[asking]) & ~np.take_along_axis(hidden, rows, 1)
            matches.append(same[:, :NEIGHBOURS])
    clues, shared = np.concatenate(evidence), np.concatenate(matches)
    outcomes = np.column_stack([shared, ~shared.any(axis=1)])

    def surprise(weights: np.ndarray) -> float:
        happened = np.where(outcomes, _log_shares(clues, weights), -np.inf)
        return WEIGHT_PENALTY * weights @ weights - np.logaddexp.reduce(happened, axis=1).sum()

    return minimize(surprise, np.zeros(clues.shape[-1]), method="L-BFGS-B").x


def _kernel(similarities: np.ndarray) -> np.ndarray:
    # The constant lets the regression fit the mean at almost no cost.
    return np.exp(KERNEL_SHARPNESS * (similarities - 1)) + 1


def fit_smoother(pool: np.ndarray, cases: np.ndarray, ridge: float) -> np.ndarray:
    from scipy.linalg import inv

    # A penalty in proportion to its size makes a case of many images count once.
    penalty = np.diag(ridge * np.bincount(cases)[cases].astype(np.float32))
    return inv(_kernel(pool @ pool.T) + penalty, check_finite=False)


def _summing_to_one(weights: np.ndarray) -> np.ndarray:
    return weights + (1 - weights.sum(axis=1, keepdims=True)) / weights.shape[1]
