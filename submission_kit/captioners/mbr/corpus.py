"""The labelled captions that a method draws on, in each of its two fits."""

from collections.abc import Mapping, Sequence
from typing import Self

import msgspec

from submission_kit.captioners.base import Labelled, Neighbour, Prediction, captions_of
from submission_kit.captioners.mbr.case_matching import Matches
from submission_kit.datasets.dataset import Study
from submission_kit.datasets.splits import case_groups


class Corpus(msgspec.Struct):
    """The ids, captions and numbered cases of some studies."""

    ids: list[str]
    captions: list[str]
    cases: list[int]

    @classmethod
    def of(cls, studies: Sequence[Study]) -> Self:
        return cls([study.id for study in studies], captions_of(studies), case_groups(studies))

    def neighbours(self, matches: Matches, image: int) -> tuple[Neighbour, ...]:
        ids = [self.ids[row] for row in matches.rows[image]]
        return tuple(map(Neighbour, ids, matches.similarities[image].tolist(), strict=True))


def stages(data: Labelled) -> dict[str, Sequence[Study]]:
    """The studies of each fit: `train` to caption dev and val, and all of them to caption test."""
    return {stage_name(False): data.train} | (
        {stage_name(True): data.everything} if data.final else {}
    )


def stage_name(final: bool) -> str:
    return "final" if final else "train"


def by_score(scores: Mapping[str, float], neighbours: tuple[Neighbour, ...]) -> list[Prediction]:
    """Texts by falling score, the earlier first on a tie."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return [Prediction(text, scores[text], neighbours) for text in ranked]
