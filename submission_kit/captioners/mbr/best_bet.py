"""For each image, the output of whichever member expects the best score."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from evaluator.errors import InputError
from submission_kit.captioners.base import Captioner, Labelled, Prediction, Settings
from submission_kit.captioners.mbr.believing import Believing
from submission_kit.datasets.dataset import Views


class BestBetSettings(Settings, frozen=True):
    members: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]

    def parents(self) -> tuple[str, ...]:
        return self.members


class BestBet(Captioner[BestBetSettings]):
    settings_type = BestBetSettings

    def fit(self, data: Labelled) -> None:
        for name, member in self.parents.items():
            if not isinstance(member, Believing):
                raise InputError(
                    f"{name} gives no expected score. Members must be runs of the methods "
                    "consensus and word-list."
                )

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        offers = (member.predict(studies, final=final) for member in self.parents.values())
        return [
            max(offer, key=lambda prediction: prediction.confidence or 0)
            for offer in zip(*offers, strict=True)
        ]
