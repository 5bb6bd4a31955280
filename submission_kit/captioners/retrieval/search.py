"""The search that every retrieval method has: an index of captions, over any image vectors."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Neighbour,
    Prediction,
    Settings,
    captions_of,
    views_of,
)
from submission_kit.captioners.neural.image_input import first_views
from submission_kit.captioners.sentences import frequent_sentences, summary
from submission_kit.datasets.dataset import Views
from submission_kit.nearest import Similarity, nearest, normalised

MERGERS = {"summary": summary, "sentences": frequent_sentences}


class SearchSettings(Settings, frozen=True):
    """How labelled studies are found, and what is made of their captions.

    Attributes:
        similarity: `cosine`, or the thesis's `matmul`, which divides each vector by its sum.
        views: Match `each` image of a study by itself, or its first two `stacked` end to end.
        k: How many of the nearest studies give their captions.
        merge: What to make of them: the `nearest` as it stands, an extractive `summary`, or
            their most frequent `sentences`.
        sentences: How many sentences a merged caption has.
    """

    similarity: Similarity = "cosine"
    views: Literal["each", "stacked"] = "each"
    k: Count = 1
    merge: Literal["nearest", "summary", "sentences"] = "nearest"
    sentences: Count = 2

    def __post_init__(self) -> None:
        if self.k > 1 and self.merge == "nearest":
            raise ValueError('k above 1 needs merge="summary" or merge="sentences"')


class Index(msgspec.Struct, omit_defaults=True):
    """The labelled studies, training ones first.

    Attributes:
        owners: The study that each vector belongs to.
        groups: Each study's group, if searches may be confined to one.
    """

    ids: list[str]
    captions: list[str]
    owners: list[int]
    training_studies: int
    groups: list[str] = []


class Match(NamedTuple):
    caption: str
    neighbour: Neighbour


@dataclass(frozen=True)
class CaptionSearch:
    """An index of the labelled studies' vectors and captions.

    Attributes:
        captioner: Its settings steer the search, and its folder holds the index.
        embed: Gives a vector for each image.
    """

    captioner: Captioner
    embed: Callable[[Sequence[Path]], np.ndarray]

    @property
    def settings(self) -> SearchSettings:
        return self.captioner.settings

    def fit(self, data: Labelled, groups: Sequence[str] = ()) -> None:
        """Index `data.everything`. `groups` has an entry for each of those studies."""
        studies = data.everything
        vectors, owners = self._vectors(views_of(studies))
        ids = [study.id for study in studies]
        index = Index(ids, captions_of(studies), owners.tolist(), len(data.train), list(groups))
        self.captioner.save("index", index)
        np.save(self.captioner.folder / "vectors.npy", vectors)

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool, groups: Sequence[str] = ()
    ) -> list[list[Prediction]]:
        """Each study's answer, then the other captions among its `count` nearest studies.

        With `groups`, a study is matched within its own, unless that has no labelled study.
        """
        offers = []
        for matches in self._matches(studies, max(count, self.settings.k), final, groups):
            answer = self._merged(matches[: self.settings.k])
            by_text = {answer.text: answer}
            for caption, neighbour in matches:
                by_text.setdefault(caption, Prediction(caption, neighbour.similarity, (neighbour,)))
            offers.append(list(by_text.values())[:count])
        return offers

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [offered[0] for offered in self.candidates(studies, 1, final=final)]

    def _vectors(self, studies: Sequence[Views]) -> tuple[np.ndarray, np.ndarray]:
        """The studies' vectors, and for each vector the position of its study."""
        owners = np.arange(len(studies))
        if self.settings.views == "stacked":
            vectors = self.embed(first_views(studies, 2)).reshape(len(studies), -1)
        else:
            vectors = self.embed([image for views in studies for image in views])
            owners = np.repeat(owners, [len(views) for views in studies])
        return normalised(vectors, self.settings.similarity), owners

    def _matches(
        self, studies: Sequence[Views], count: int, final: bool, groups: Sequence[str]
    ) -> list[list[Match]]:
        """Each study's `count` nearest. Two studies are as near as their two nearest vectors."""
        index = self.captioner.load("index", Index)
        owners = np.array(index.owners)
        if not final:
            owners = owners[owners < index.training_studies]
        stored = np.load(self.captioner.folder / "vectors.npy", mmap_mode="r")
        known = np.asarray(stored[: len(owners)])
        vectors, askers = self._vectors(studies)
        # Enough rows for `count` distinct studies, even if each fills places with all its images.
        wanted = (count - 1) * int(np.bincount(owners).max()) + 1

        best: list[dict[int, float]] = [{} for _ in studies]
        for asking, among in _searches(askers, groups, owners, index.groups):
            rows, products = nearest(vectors[asking], known[among], wanted)
            found = owners[among][rows].tolist()
            for asker, near, values in zip(askers[asking], found, products.tolist(), strict=True):
                for study, similarity in zip(near, values, strict=True):
                    best[asker][study] = max(similarity, best[asker].get(study, similarity))
        return [
            [
                Match(index.captions[study], Neighbour(index.ids[study], similarity))
                for study, similarity in sorted(near.items(), key=lambda at: (-at[1], at[0]))[
                    :count
                ]
            ]
            for near in best
        ]

    def _merged(self, matches: Sequence[Match]) -> Prediction:
        captions, merge = [match.caption for match in matches], MERGERS.get(self.settings.merge)
        return Prediction(
            text=merge(captions, self.settings.sentences) if merge else captions[0],
            confidence=matches[0].neighbour.similarity,
            neighbours=tuple(match.neighbour for match in matches),
        )


Rows = list[int] | slice


def _searches(
    askers: np.ndarray, asked: Sequence[str], owners: np.ndarray, labelled: Sequence[str]
) -> list[tuple[Rows, Rows]]:
    """The rows of the queries in each group, and the rows of the index that they are sought in."""
    everything = slice(None)
    if not asked:
        return [(everything, everything)]
    members: dict[str | None, list[int]] = defaultdict(list)
    for row, study in enumerate(owners):
        members[labelled[study]].append(row)
    queries: dict[str | None, list[int]] = defaultdict(list)
    for row, study in enumerate(askers):
        queries[asked[study] if asked[study] in members else None].append(row)
    return [(rows, members.get(group, everything)) for group, rows in queries.items()]
