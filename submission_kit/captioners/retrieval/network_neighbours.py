"""Retrieval by what a trained R2Gen's encoder makes of an image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from evaluator.errors import InputError
from submission_kit.captioners.base import Captioner, Labelled, Prediction
from submission_kit.captioners.neural.r2gen import R2GenCaptioner
from submission_kit.captioners.retrieval.search import CaptionSearch, SearchSettings
from submission_kit.datasets.dataset import Views


class NetworkNeighbourSettings(SearchSettings, frozen=True):
    """The settings of a search by a trained network's view of an image.

    Attributes:
        network: The R2Gen run whose encoder is used.
        layers: An image is its mean patch after the `first` encoder layer, or after `all` of them.
    """

    network: str = "iu-r2gen"
    layers: Literal["first", "all"] = "first"

    def parents(self) -> tuple[str, ...]:
        return (self.network,)


class NetworkNeighbours(Captioner[NetworkNeighbourSettings]):
    """The caption of the nearest study, by the output of a trained R2Gen's encoder."""

    settings_type = NetworkNeighbourSettings

    def fit(self, data: Labelled) -> None:
        CaptionSearch(self, self._embed).fit(data)

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return CaptionSearch(self, self._embed).predict(studies, final=final)

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        return CaptionSearch(self, self._embed).candidates(studies, count, final=final)

    def _embed(self, images: Sequence[Path]) -> np.ndarray:
        settings = self.settings
        parent = self.parents[settings.network]
        if not isinstance(parent, R2GenCaptioner):
            raise InputError(f"{settings.network} is not an R2Gen. Set `network` to a run that is.")
        generator = parent.model(final=False).generator
        means = generator.mean_patches([(image,) for image in images])
        return means[:, 0] if settings.layers == "first" else means.reshape(len(images), -1)
