"""The whole labelled caption with the best expected score."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from submission_kit.captioners.base import Captioner, Count, Labelled, Prediction
from submission_kit.captioners.mbr.conflicts import conflicting_pairs, content_words, has_conflict
from submission_kit.captioners.mbr.corpus import stage_name, stages
from submission_kit.captioners.mbr.references import (
    DECIMALS,
    Candidate,
    References,
    ReferenceSettings,
    cross_validate,
)
from submission_kit.datasets.dataset import Views

# Below this probability of being the image's own, a neighbour's caption cannot be the best.
LEAST_PROBABILITY = 0.02


# Gives each image's best candidates for a new caption, from its weights on the labelled captions.
Proposer = Callable[[np.ndarray], list[list[Candidate]]]


class ConsensusSettings(ReferenceSettings, frozen=True):
    """The settings of `consensus`.

    Attributes:
        similar_studies: How many of the most similar studies may give their caption to a new
            case. More raise BLEU, with captions that fit the image less.
    """

    similar_studies: Count = 100

    prediction_only: ClassVar[tuple[str, ...]] = ("similar_studies",)
    retired: ClassVar[Mapping[str, str]] = {"sentences": "consensus returns whole captions only"}


class Consensus(Captioner[ConsensusSettings]):
    """Chooses between the captions that an image may share, and those of similar images."""

    settings_type = ConsensusSettings
    version = 2

    def fit(self, data: Labelled) -> None:
        ridge = cross_validate(data.train, self.settings, self.context).ridge
        for stage, studies in stages(data).items():
            References.fit(self, stage, studies, ridge, len(data.everything))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [best for (best,) in self.candidates(studies, 1, final=final)]

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        references = References.load(self, stage_name(final))
        propose = self._proposer(references, f"{stage_name(final)}-shortlist", count)
        captions, ranked = references.corpus.captions, []
        for posterior in references.posteriors(studies):
            matches = posterior.matches
            likely = matches.probabilities > LEAST_PROBABILITY
            offers = [
                [Candidate(captions[row], (row,)) for row in rows[chosen].tolist()] + if_new
                for rows, chosen, if_new in zip(
                    matches.rows, likely, propose(posterior.weights), strict=True
                )
            ]
            ranked += [texts[:count] for texts in references.ranked(offers, posterior)]
        return ranked

    def _proposer(self, references: References, stored: str, count: int) -> Proposer:
        rows = None
        if (self.folder / f"{stored}.json").exists():  # Run folders of format 1 store a list.
            shortlist = self.load(stored, list[Candidate])
        else:
            rows = _consistent(references.pool)
            shortlist = [Candidate(references.pool[row], (row,)) for row in rows]
        scores = references.scores_if_new(shortlist)

        def propose(weights: np.ndarray) -> list[list[Candidate]]:
            expected = (weights @ scores.T).round(DECIMALS)
            if rows:
                unlike = np.argsort(-weights[:, rows])[:, self.settings.similar_studies :]
                np.put_along_axis(expected, unlike, -np.inf, axis=1)
            best = np.argsort(-expected, kind="stable")[
                :, : min(count, self.settings.similar_studies)
            ]
            return [[shortlist[number] for number in numbers] for numbers in best]

        return propose


def _consistent(captions: Sequence[str]) -> list[int]:
    """The captions without conflicting words.

    One that speaks of both CT and MRI matches many references a little, and so would often win.
    """
    pairs = conflicting_pairs(captions)
    rows = range(len(captions))
    return [row for row in rows if not has_conflict(content_words(captions[row]), pairs)] or [*rows]
