"""An ensemble: the caption, or the sentences, that most members give."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Annotated, Literal, Self

import msgspec

from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Prediction,
    Settings,
    selection_score,
    views_of,
)
from submission_kit.captioners.sentences import comparable, frequent_sentences
from submission_kit.datasets.dataset import Views


class VoteSettings(Settings, frozen=True):
    """The answer that most members give. A tie goes to the member that scores best on dev.

    Attributes:
        members: The runs that vote.
        fallback: The run that answers when all members differ, if any.
        unit: Whether members vote for a whole `caption`, or for each `sentence`.
        sentences: How many sentences a vote by sentence elects.
    """

    members: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    fallback: str = ""
    unit: Literal["caption", "sentence"] = "caption"
    sentences: Count = 2

    def __post_init__(self) -> None:
        if len(set(self.members)) < len(self.members):
            raise ValueError("a member is listed twice")

    def parents(self) -> tuple[str, ...]:
        return (*self.members, self.fallback) if self.fallback else self.members

    def without(self, runs: Collection[str]) -> Self | None:
        members = tuple(member for member in self.members if member not in runs)
        fallback = "" if self.fallback in runs else self.fallback
        return (
            msgspec.structs.replace(self, members=members, fallback=fallback) if members else None
        )


class Vote(Captioner[VoteSettings]):
    """A majority vote. A prediction's `confidence` is the share of members in the majority."""

    settings_type = VoteSettings

    def fit(self, data: Labelled) -> None:
        def dev_score(member: str) -> float:
            predictions = self.parents[member].predict(views_of(data.dev), final=False)
            return selection_score(self.context.selection, predictions, data.dev)

        # Members with equal scores keep the order of the definition.
        self.save("ranking", sorted(self.settings.members, key=dev_score, reverse=True))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        ranking = self.load("ranking", list[str])
        by_member = [self.parents[member].predict(studies, final=final) for member in ranking]
        ballots = list(zip(*by_member, strict=True))
        predictions = [self._elect(ballot) for ballot in ballots]

        if self.settings.fallback and len(ranking) > 1:
            split = [row for row, ballot in enumerate(ballots) if max(_support(ballot)) == 1]
            fallback = self.parents[self.settings.fallback]
            answers = (
                fallback.predict([studies[row] for row in split], final=final) if split else []
            )
            for row, answer in zip(split, answers, strict=True):
                predictions[row] = msgspec.structs.replace(
                    predictions[row], text=answer.text, fallback=True
                )
        return predictions

    def _elect(self, ballot: Sequence[Prediction]) -> Prediction:
        """The winner for one study. The best member comes first in `ballot`, and wins a tie."""
        support, captions = _support(ballot), [vote.text for vote in ballot]
        if self.settings.unit == "sentence":
            text = frequent_sentences(captions, self.settings.sentences)
        else:
            text = captions[support.index(max(support))]
        neighbours = tuple(neighbour for vote in ballot for neighbour in vote.neighbours)
        return Prediction(text, max(support) / len(ballot), neighbours)


def _support(ballot: Sequence[Prediction]) -> list[int]:
    keys = [comparable(vote.text) for vote in ballot]
    votes = Counter(keys)
    return [votes[key] for key in keys]
