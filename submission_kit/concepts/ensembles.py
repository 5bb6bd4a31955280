"""Ensembles of concept detectors: the mean of their probabilities, or a vote among their sets."""

from collections.abc import Collection, Sequence
from typing import Annotated, Self

import msgspec

from submission_kit.captioners.base import Labelled, Rate
from submission_kit.concepts.base import (
    ConceptDetector,
    DetectorSettings,
    concepts_of,
    probabilities_of,
)
from submission_kit.concepts.probabilities import Probabilities, weighted_mean
from submission_kit.datasets.dataset import Views


class EnsembleSettings(DetectorSettings, frozen=True, kw_only=True):
    """Several concept runs, combined.

    Attributes:
        members: The runs, by name or as paths of definitions.
        shares: How much each member counts, in their order. Without it, all count alike.
    """

    members: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    shares: tuple[Rate, ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.members)) < len(self.members):
            raise ValueError("a member is listed twice")
        if self.shares and len(self.shares) != len(self.members):
            raise ValueError("give one share for each member")

    @property
    def share_of(self) -> dict[str, float]:
        return dict(zip(self.members, self.shares or [1] * len(self.members), strict=True))

    def parents(self) -> tuple[str, ...]:
        return self.members

    def without(self, runs: Collection[str]) -> Self | None:
        members = tuple(member for member in self.members if member not in runs)
        shares = tuple(self.share_of[member] for member in members) if self.shares else ()
        return msgspec.structs.replace(self, members=members, shares=shares) if members else None

    def mean(self, by_member: Sequence[Sequence[Probabilities]]) -> list[Probabilities]:
        shares = list(self.share_of.values())
        return [weighted_mean(opinions, shares) for opinions in zip(*by_member, strict=True)]


class ConceptAverage(ConceptDetector[EnsembleSettings]):
    """A concept's probability is the mean of the members' probabilities."""

    settings_type = EnsembleSettings

    def learn(self, data: Labelled) -> None:
        """The members have done the learning."""

    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        members = (self.parents[member] for member in self.settings.members)
        return self.settings.mean([probabilities_of(one, studies, final=final) for one in members])


class ConceptVote(ConceptDetector[EnsembleSettings]):
    """A concept's probability is the share of members whose own set has it."""

    settings_type = EnsembleSettings

    def learn(self, data: Labelled) -> None:
        """The members have done the learning."""

    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        answers = (self.parents[one].predict(studies, final=final) for one in self.settings.members)
        return self.settings.mean(
            [[dict.fromkeys(concepts_of(one), 1.0) for one in answer] for answer in answers]
        )
