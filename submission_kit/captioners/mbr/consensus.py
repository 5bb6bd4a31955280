"""The whole labelled caption with the best expected score."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from submission_kit.captioners.base import Captioner, Labelled, Prediction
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


class ConsensusSettings(ReferenceSettings, frozen=True):
    """The settings of `consensus`."""

    retired: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("sentences", "similar_studies"), "consensus now returns whole captions only"
    )


class Consensus(Captioner[ConsensusSettings]):
    """Chooses between the neighbours' captions and a shortlist of those that suit new cases."""

    settings_type = ConsensusSettings
    version = 2

    def fit(self, data: Labelled) -> None:
        ridge = cross_validate(data.train, self.settings, self.context).ridge
        for stage, studies in stages(data).items():
            references = References.fit(self, stage, studies, ridge, len(data.everything))
            self.save(f"{stage}-shortlist", _shortlist(references))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [best for (best,) in self.candidates(studies, 1, final=final)]

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        references = References.load(self, stage_name(final))
        shortlist = self.load(f"{stage_name(final)}-shortlist", list[Candidate])
        captions, if_new = references.corpus.captions, references.scores_if_new(shortlist)
        ranked = []
        for posterior in references.posteriors(studies):
            expected = (posterior.weights @ if_new.T).round(DECIMALS)
            favourites = np.argsort(-expected, kind="stable")[:, :count]
            likely = posterior.matches.probabilities > LEAST_PROBABILITY
            offers = [
                [Candidate(captions[row], (row,)) for row in rows[likely[image]].tolist()]
                + [shortlist[number] for number in favourites[image]]
                for image, rows in enumerate(posterior.matches.rows)
            ]
            ranked += [texts[:count] for texts in references.ranked(offers, posterior)]
        return ranked


def _shortlist(references: References) -> list[Candidate]:
    """The captions that would be best for some study of the pool, were its case unlabelled."""
    pool = [Candidate(caption, (row,)) for row, caption in enumerate(references.pool)]
    cases = np.array(references.corpus.cases[: len(pool)])
    weights = references.model.regression.held_out_weights(cases)
    winners = (weights @ references.scores_if_new(pool).T.astype(np.float32)).argmax(axis=1)
    return [pool[row] for row in np.unique(winners)]
