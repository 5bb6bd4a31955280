"""`best-bet`, the method of stored `max-bleu` runs. New definitions use `rerank`."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from evaluator.errors import InputError
from submission_kit.captioners.base import Captioner, Labelled, Prediction, Settings
from submission_kit.captioners.mbr.references import ReferenceSettings
from submission_kit.datasets.dataset import Views


class BestBetSettings(Settings, frozen=True):
    """The settings of `best-bet`.

    Attributes:
        members: Runs of the methods `consensus` and `word-list` that aim at one metric.
    """

    members: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]

    def parents(self) -> tuple[str, ...]:
        return self.members


class BestBet(Captioner[BestBetSettings]):
    """For each image, the output of whichever member expects the best score."""

    settings_type = BestBetSettings

    def fit(self, data: Labelled) -> None:
        aims = {
            member.settings.aim(self.context).name
            if isinstance(member.settings, ReferenceSettings)
            else None
            for member in self.parents.values()
        }
        if None in aims or len(aims) > 1:
            raise InputError(
                f"The expected scores of {', '.join(self.parents)} cannot be compared. "
                'Use method = "rerank", which takes any members.'
            )

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        offers = (member.predict(studies, final=final) for member in self.parents.values())
        return [
            max(offer, key=lambda prediction: prediction.confidence or 0)
            for offer in zip(*offers, strict=True)
        ]
