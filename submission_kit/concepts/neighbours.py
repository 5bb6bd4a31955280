"""Weighted k-NN: a concept is as likely as it is common among a study's nearest neighbours."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from submission_kit.captioners.base import Count, Labelled, views_of
from submission_kit.captioners.retrieval.fusion import (
    DEFAULT_ENCODERS,
    EncoderNames,
    feature_specs,
    read_centre,
    read_fused,
)
from submission_kit.concepts.base import ConceptDetector, Decoding, DetectorSettings
from submission_kit.concepts.probabilities import (
    Probabilities,
    ranked,
    weighted_mean,
    with_labels,
)
from submission_kit.datasets.dataset import Views
from submission_kit.nearest import nearest
from submission_kit.vision.encoders import FeatureSpec


class ConceptNeighbourSettings(DetectorSettings, frozen=True):
    """Weighted k-NN on fused features.

    Attributes:
        encoders: The image encoders whose features are fused.
        k: How many neighbours have a say.
        sharpness: A neighbour's weight is exp(sharpness x similarity), so 0 weighs all alike.
    """

    decoding: Decoding = "expected-f1"
    encoders: EncoderNames = DEFAULT_ENCODERS
    k: Count = 50
    sharpness: Annotated[float, msgspec.Meta(ge=0)] = 8.0

    def features(self) -> tuple[FeatureSpec, ...]:
        return feature_specs(self.encoders)


class Labels(msgspec.Struct):
    """The concepts of the labelled studies, training ones first."""

    concepts: list[tuple[str, ...]]
    training_studies: int


class ConceptNeighbours(ConceptDetector[ConceptNeighbourSettings]):
    """A concept's probability is the share of the neighbours' weight that has it."""

    settings_type = ConceptNeighbourSettings

    def learn(self, data: Labelled) -> None:
        train, studies = with_labels(data.train), with_labels(data.everything)
        bank, specs = self.context.bank, self.settings.features()
        centre = read_centre(bank, specs, views_of(train))
        np.save(self.folder / "centre.npy", centre)
        np.save(self.folder / "vectors.npy", read_fused(bank, specs, views_of(studies), centre)[0])
        self.save("labels", Labels([study.concepts or () for study in studies], len(train)))

    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        settings, labels = self.settings, self.load("labels", Labels)
        known = np.load(self.folder / "vectors.npy", mmap_mode="r")
        known = np.asarray(known if final else known[: labels.training_studies])
        centre = np.load(self.folder / "centre.npy")
        vectors, _ = read_fused(self.context.bank, settings.features(), studies, centre)
        rows, similarities = nearest(vectors, known, settings.k)
        weights = np.exp(settings.sharpness * (similarities - similarities[:, :1]))
        return [
            ranked(weighted_mean((dict.fromkeys(labels.concepts[row], 1) for row in near), shares))
            for near, shares in zip(rows.tolist(), weights.tolist(), strict=True)
        ]
