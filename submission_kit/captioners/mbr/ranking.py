"""The score by which a reranker orders one image's candidates.

    score(c) = sum_k s_k u(c, y_k) + (1 - sum_k s_k) theta . f(c)

The first term is the expected utility if the image shares a neighbour's caption. For a new caption,
the features f are:

    expected      the utility against the weighted captions of similar images
    confidence    how far the candidate's confidence is below its member's best
    agreement     the mean utility against the image's other candidates
    rank          1 / its place in its member's list
    members       for each member, whether it offered the candidate
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from submission_kit.captioners.base import Prediction
from submission_kit.captioners.mbr.corpus import Corpus
from submission_kit.captioners.mbr.neighbourhood import Similar
from submission_kit.captioners.mbr.utility import Utility

COMMON_FEATURES = ("expected", "confidence", "agreement", "rank")
# How many images' worth of evidence the starting weights count for.
PRIOR_IMAGES = 30


class Offer(NamedTuple):
    """One image's distinct texts, the first term of their scores, and their features."""

    texts: list[str]
    shared: np.ndarray
    novelty: float
    features: np.ndarray

    @classmethod
    def of(
        cls,
        lists: Sequence[Sequence[Prediction]],
        similar: Similar,
        image: int,
        corpus: Corpus,
        utility: Utility,
    ) -> Self:
        """The offer for one `image`. `lists` has each member's candidates, the best first."""
        texts = list(dict.fromkeys(found.text for member in lists for found in member)) or [""]
        matched, rows = similar.matches.rows[image], similar.rows[image]
        references = [corpus.captions[row] for row in (*matched, *rows)]
        if_shared, if_new, mutual = np.split(
            utility.pairwise(texts, references + texts), [len(matched), len(references)], axis=1
        )
        # A caption scores well against the case that it came from, which says nothing of others.
        is_copy = np.array([[text == y for y in references[len(matched) :]] for text in texts])
        cases = np.array([corpus.cases[row] for row in rows])
        weights = similar.weights[image] * ~(is_copy @ (cases[:, None] == cases))
        expected = (if_new * weights).sum(axis=1) / weights.sum(axis=1).clip(1e-30)
        agreement = (mutual.sum(axis=1) - mutual.diagonal()) / max(1, len(texts) - 1)
        confidence, rank, members = _standing(texts, lists)
        probabilities = similar.matches.probabilities[image]
        features = np.column_stack([expected, confidence, agreement, rank, members])
        return cls(texts, if_shared @ probabilities, 1 - probabilities.sum(), features)

    def scores(self, theta: np.ndarray) -> np.ndarray:
        return self.shared + self.novelty * self.features @ theta


def learn_weights(
    offers: Sequence[Offer], utilities: Sequence[np.ndarray], start: np.ndarray
) -> np.ndarray:
    """The theta under which scores differ within an image as the true utilities do.

    This is ridge regression towards `start`, in which every image counts the same.
    """

    def centred(rows: np.ndarray) -> np.ndarray:
        return (rows - rows.mean(axis=0)) / len(rows) ** 0.5

    inputs = np.vstack([centred(offer.novelty * offer.features) for offer in offers])
    errors = [centred(u - offer.scores(start)) for offer, u in zip(offers, utilities, strict=True)]
    gram = inputs.T @ inputs
    penalty = np.diag(PRIOR_IMAGES * gram.diagonal() / len(offers) + 1e-9)
    return start + np.linalg.solve(gram + penalty, inputs.T @ np.concatenate(errors))


def _standing(
    texts: Sequence[str], lists: Sequence[Sequence[Prediction]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features that come from the members. A text without a confidence gets the lowest."""
    numbers = {text: number for number, text in enumerate(texts)}
    gaps, ranks = np.full(len(texts), np.nan), np.zeros((len(texts), len(lists)))
    for column, member in enumerate(lists):
        for place, found in reversed(list(enumerate(member, 1))):
            number, best = numbers[found.text], member[0].confidence
            ranks[number, column] = 1 / place
            if best is not None and found.confidence is not None:
                gaps[number] = np.fmax(gaps[number], found.confidence - best)
    return np.nan_to_num(gaps, nan=np.nanmin([0, *gaps])), ranks.max(axis=1), ranks > 0
