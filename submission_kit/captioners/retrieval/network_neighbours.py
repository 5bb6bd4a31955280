"""Retrieval by what a trained R2Gen's encoder makes of an image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, cast

import numpy as np

from evaluator.errors import InputError
from submission_kit.captioners.neural.r2gen import R2GenCaptioner
from submission_kit.captioners.retrieval.neighbours import Neighbours, SearchSettings


class NetworkNeighbourSettings(SearchSettings, frozen=True):
    """An image is its mean patch after the `first` encoder layer of `network`, or after `all`."""

    network: str = "iu-r2gen"
    layers: Literal["first", "all"] = "first"

    def parents(self) -> tuple[str, ...]:
        return (self.network,)


class NetworkNeighbours(Neighbours):
    settings_type = NetworkNeighbourSettings

    def embed(self, images: Sequence[Path]) -> np.ndarray:
        settings = cast(NetworkNeighbourSettings, self.settings)
        parent = self.parents[settings.network]
        if not isinstance(parent, R2GenCaptioner):
            raise InputError(f"{settings.network} is not an R2Gen. Set `network` to a run that is.")
        means = parent.writer.mean_patches([(image,) for image in images])
        return means[:, 0] if settings.layers == "first" else means.reshape(len(images), -1)
