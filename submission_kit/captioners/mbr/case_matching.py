"""The probability that an image has the very caption of a labelled one, as images of a case do.

It is a conditional logit (McFadden 1974) over the image's nearest labelled studies and "none":

    P(neighbour k) = exp(w.e_k) / (1 + sum_j exp(w.e_j))

The evidence e_k is a constant, the similarity, its gap to the nearest neighbour's, and the hubness
of both images. Hubness is the mean similarity to what lies around an image (Conneau et al. 2018):
one that is close to everything is poor evidence of a shared case.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from submission_kit.captioners.sentences import comparable
from submission_kit.nearest import nearest, normalised

NEIGHBOURS = 5
# How many studies an image's hubness is a mean over.
SURROUNDING = 10
# The first studies, a seeded sample, give the directions and the logit. Neighbours come from all.
SAMPLE = 3500
# Keeps the logit finite where no caption repeats, or every one does.
WEIGHT_PENALTY = 0.01
ROWS_PER_BLOCK = 256


class Matches(NamedTuple):
    """`[image, neighbour]`: the nearest labelled studies, and how likely each has its caption."""

    rows: np.ndarray
    similarities: np.ndarray
    probabilities: np.ndarray

    @property
    def novelty(self) -> np.ndarray:
        """For each image, the probability that no neighbour has its caption."""
        return 1 - self.probabilities.sum(axis=1)


class Whitening(NamedTuple):
    """Weakens the main principal components, which show modality and anatomy but not the patient.

    Attributes:
        damping: Those components as rows. With singular values s_1 ... s_k, row i has the length
            sqrt(1 - s_k / s_i), so that x - x D'D scales component i by s_k / s_i.
        kept: The components that vectors are then projected on. Empty if all are kept.
    """

    damping: np.ndarray
    kept: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, whitened: int, kept: int | None) -> Self:
        values, components = principal_components(sample, min(whitened, len(sample) // 8 + 1))
        damping = components * np.sqrt(1 - values[-1] / (values + 1e-9))[:, None]
        return cls(damping, principal_components(sample, kept)[1] if kept else np.empty(0))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        damped = vectors - vectors @ self.damping.T @ self.damping
        narrowed = damped @ self.kept.T if len(self.kept) else damped
        return normalised(narrowed).astype(np.float32, copy=False)


class CaseMatcher(NamedTuple):
    """The logit above, with the labelled studies' whitened vectors and their hubness."""

    damping: np.ndarray
    kept: np.ndarray
    whitened: np.ndarray
    hubness: np.ndarray
    logit_weights: np.ndarray

    @classmethod
    def fit(
        cls, vectors: np.ndarray, captions: Sequence[str], cases: np.ndarray, whitening: Whitening
    ) -> Self:
        whitened = np.empty((len(vectors), len(whitening.kept) or vectors.shape[1]), np.float32)
        for start in range(0, len(vectors), SAMPLE):
            whitened[start : start + SAMPLE] = whitening(vectors[start : start + SAMPLE])
        numbers: dict[object, int] = {}
        wordings = [numbers.setdefault(comparable(text), len(numbers)) for text in captions]
        hubness = _hubness(whitened, cases)
        weights = _fit_logit(*_examples(whitened, hubness, np.array(wordings), cases))
        return cls(*whitening, whitened, hubness, weights)

    def match(self, vectors: np.ndarray) -> Matches:
        queries = Whitening(self.damping, self.kept)(vectors)
        rows, similarities = nearest(queries, self.whitened, 2 * SURROUNDING)
        logs = _log_probabilities(_evidence(similarities, self.hubness[rows]), self.logit_weights)
        return Matches(rows[:, :NEIGHBOURS], similarities[:, :NEIGHBOURS], np.exp(logs[:, :-1]))


def principal_components(sample: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values of centred vectors, and their components as rows."""
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(sample, count, n_iter=3, random_state=0)[1:]


def _hubness(vectors: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """Each study's mean similarity to the nearest studies of other cases."""
    hubness = np.empty(len(vectors), np.float32)
    count = min(SURROUNDING, len(vectors))
    for start in range(0, len(vectors), ROWS_PER_BLOCK):
        block = slice(start, start + ROWS_PER_BLOCK)
        similarities = vectors[block] @ vectors[:SAMPLE].T
        similarities[cases[block, None] == cases[:SAMPLE]] = 0
        hubness[block] = np.partition(similarities, -count)[:, -count:].mean(axis=1)
    return hubness


def _evidence(similarities: np.ndarray, hubness: np.ndarray) -> np.ndarray:
    """`[image, neighbour, term]`, from each image's neighbours in order."""
    near = similarities[:, :NEIGHBOURS]
    own_hubness = similarities[:, -SURROUNDING:].mean(axis=1, keepdims=True)
    terms = (1, near, near[:, :1] - near, own_hubness, hubness[:, :NEIGHBOURS])
    return np.stack(np.broadcast_arrays(*terms), axis=-1)


def _log_probabilities(evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`[image, neighbour]` under the logit, with a last column for "no neighbour's caption"."""
    logits = np.pad(evidence @ weights, ((0, 0), (0, 1)))
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _examples(
    vectors: np.ndarray, hubness: np.ndarray, wordings: np.ndarray, cases: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The evidence for the sample's studies, and which of their neighbours have their caption.

    Each study is an example twice: with the rest of its case among the neighbours, and without.
    The model therefore does not assume that new images share cases as often as labelled ones do.
    """
    everyone, count = np.arange(len(vectors)), min(2 * SURROUNDING, len(vectors))
    evidence, shared = [], []
    for start in range(0, min(SAMPLE, len(vectors)), ROWS_PER_BLOCK):
        asking = everyone[:SAMPLE][start : start + ROWS_PER_BLOCK, None]
        similarities = vectors[asking[:, 0]] @ vectors.T
        for hidden in (asking == everyone, cases[asking] == cases):
            similarities[hidden] = -1
            rows = np.argpartition(-similarities, count - 1)[:, :count]
            order = np.argsort(-np.take_along_axis(similarities, rows, 1))
            rows = np.take_along_axis(rows, order, 1)
            evidence.append(_evidence(np.take_along_axis(similarities, rows, 1), hubness[rows]))
            same = (wordings[rows] == wordings[asking]) & ~np.take_along_axis(hidden, rows, 1)
            shared.append(same[:, :NEIGHBOURS])
    return np.concatenate(evidence), np.concatenate(shared)


def _fit_logit(evidence: np.ndarray, shared: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize

    outcomes = np.column_stack([shared, ~shared.any(axis=1)])

    def negative_log_likelihood(weights: np.ndarray) -> float:
        happened = np.where(outcomes, _log_probabilities(evidence, weights), -np.inf)
        return WEIGHT_PENALTY * weights @ weights - np.logaddexp.reduce(happened, axis=1).sum()

    return minimize(negative_log_likelihood, np.zeros(evidence.shape[-1]), method="L-BFGS-B").x
