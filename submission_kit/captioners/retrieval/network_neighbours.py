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
    """An image is its mean patch after the `first` encoder layer of `network`, or after `all`."""

    network: str = "iu-r2gen"
    layers: Literal["first", "all"] = "first"

    def parents(self) -> tuple[str, ...]:
        return (self.network,)


class NetworkNeighbours(Captioner[NetworkNeighbourSettings]):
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
        means = parent.writer.mean_patches([(image,) for image in images])
        return means[:, 0] if settings.layers == "first" else means.reshape(len(images), -1)
