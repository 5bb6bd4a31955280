"""Retrieval: the caption of the nearest labelled study, or a merger of several."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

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
from submission_kit.vision.encoders import FeatureSpec, Resize

MERGERS = {"summary": summary, "sentences": frequent_sentences}


class SearchSettings(Settings, frozen=True):
    """Attributes:
    views: match `each` image of a study by itself, or its first two `stacked` end to end.
    merge: what to make of `k` captions. `nearest` takes the first as it stands.
    """

    similarity: Similarity = "cosine"
    views: Literal["each", "stacked"] = "each"
    k: Count = 1
    merge: Literal["nearest", "summary", "sentences"] = "nearest"
    sentences: Count = 2

    def __post_init__(self) -> None:
        if self.k > 1 and self.merge == "nearest":
            raise ValueError('k above 1 needs merge="summary" or merge="sentences"')


class NeighbourSettings(SearchSettings, frozen=True):
    encoder: str = "DenseNet201"
    weights: str = "declared"
    resize: Resize = "nearest"

    def features(self) -> tuple[FeatureSpec, ...]:
        return (FeatureSpec(self.encoder, self.weights, self.resize),)


class Index(msgspec.Struct):
    """The labelled studies, training ones first, and the study that each vector belongs to."""

    ids: list[str]
    captions: list[str]
    owners: list[int]
    training_studies: int


class Neighbours(Captioner[SearchSettings]):
    """A subclass searches other vectors by overriding `vectors`."""

    settings_type: ClassVar[type[Settings]] = NeighbourSettings

    def vectors(self, studies: Sequence[Views]) -> tuple[np.ndarray, np.ndarray]:
        """The studies' vectors, and for each vector the position of its study."""
        if self.settings.views == "stacked":
            pairs = first_views(studies, 2)
            return self.embed(pairs).reshape(len(studies), -1), np.arange(len(studies))
        owners = np.repeat(np.arange(len(studies)), [len(views) for views in studies])
        return self.embed([image for views in studies for image in views]), owners

    def embed(self, images: Sequence[Path]) -> np.ndarray:
        return self.context.bank.read(self.settings.features()[0], images)

    def fit(self, data: Labelled) -> None:
        studies = data.everything
        vectors, owners = self.vectors(views_of(studies))
        ids = [study.id for study in studies]
        self.save("index", Index(ids, captions_of(studies), owners.tolist(), len(data.train)))
        np.save(self.folder / "vectors.npy", normalised(vectors, self.settings.similarity))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        settings, index = self.settings, self.load("index", Index)
        owners = np.array(index.owners)
        if not final:
            owners = owners[owners < index.training_studies]
        known = np.asarray(np.load(self.folder / "vectors.npy", mmap_mode="r")[: len(owners)])
        vectors, askers = self.vectors(studies)
        # Enough rows for k distinct studies, even if each fills places with all its images.
        wanted = (settings.k - 1) * int(np.bincount(owners).max()) + 1
        rows, products = nearest(normalised(vectors, settings.similarity), known, wanted)

        best: list[dict[int, float]] = [{} for _ in studies]
        for asker, found, similarities in zip(askers, owners[rows], products, strict=True):
            for study, similarity in zip(found.tolist(), similarities.tolist(), strict=True):
                best[asker][study] = max(similarity, best[asker].get(study, similarity))
        return [self._from_neighbours(found, index) for found in best]

    def _from_neighbours(self, similarities: dict[int, float], index: Index) -> Prediction:
        settings = self.settings
        ranked = sorted(similarities, key=lambda study: (-similarities[study], study))[: settings.k]
        captions = [index.captions[study] for study in ranked]
        merge = MERGERS.get(settings.merge)
        return Prediction(
            text=merge(captions, settings.sentences) if merge else captions[0],
            confidence=similarities[ranked[0]],
            neighbours=tuple(Neighbour(index.ids[study], similarities[study]) for study in ranked),
        )
