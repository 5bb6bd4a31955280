"""What a network is shown of a study: its views' cached features, or their pixels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from submission_kit.datasets.dataset import Views
from submission_kit.datasets.images import load_image
from submission_kit.store.weights import Source
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.framing import Augmentation, resized

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class ImageInput:
    """Loads a network's input for a batch of studies.

    Attributes:
        views: How many images of each study the network takes.
        from_pixels: The network holds its own copy of the encoder, and so takes pixels.
    """

    bank: FeatureBank
    spec: FeatureSpec
    views: int
    from_pixels: bool = False
    augmentation: Augmentation | None = None

    def __call__(self, studies: Sequence[Views], random: np.random.Generator | None) -> np.ndarray:
        """The batch's input. Images are augmented if `random` is given, as it is in training."""
        if self.from_pixels:
            return pixels(self.spec, studies, self.views, self.augmentation, random)
        return patches(self.bank, self.spec, studies, self.views)

    def new_backbone(self) -> keras.Model | None:
        """The pretrained encoder, for a network that takes pixels."""
        return self.bank.backbone(self.spec) if self.from_pixels else None

    def feature_dim(self, backbone: keras.Model | None = None) -> int:
        return (backbone.output_shape if backbone else self.bank.shape(self.spec))[-1]


class TunableEncoder:
    """For settings whose network reads an encoder's cached features, or holds a copy of it.

    They define `spec` and `from_pixels`.
    """

    __slots__ = ()

    @property
    def spec(self) -> FeatureSpec:
        raise NotImplementedError

    @property
    def from_pixels(self) -> bool:
        """Whether the network takes pixels. Otherwise its features come from the cache."""
        raise NotImplementedError

    def features(self) -> tuple[FeatureSpec, ...]:
        return () if self.from_pixels else (self.spec,)

    def sources(self) -> tuple[Source, ...]:
        return (self.spec.source,)

    def sources_to_predict(self) -> tuple[Source, ...]:
        """The run's folder holds every weight but those of a frozen encoder."""
        return tuple(spec.source for spec in self.features())

    def sees_images(self) -> bool:
        return True


def view_count(studies: Sequence[Views], most: int) -> int:
    return min(most, max(map(len, studies)))


def first_views(studies: Sequence[Views], count: int) -> list[Path]:
    """`count` images of each study in a row. A study that has fewer repeats them."""
    return [image for views in studies for image in (views * count)[:count]]


def patches(
    bank: FeatureBank, spec: FeatureSpec, studies: Sequence[Views], count: int
) -> np.ndarray:
    """`[study, patch, width]`, view after view. A pooled image is one patch."""
    grids = bank.read(spec, first_views(studies, count))
    return grids.reshape(len(studies), -1, grids.shape[-1])


def pixels(
    spec: FeatureSpec,
    studies: Sequence[Views],
    count: int,
    augment: Augmentation | None,
    generator: np.random.Generator | None,
) -> np.ndarray:
    """The studies' pixels, as `[study, view, height, width, 3]`."""
    paths = first_views(studies, count)
    draws = [None] * len(paths) if generator is None else generator.spawn(len(paths))

    def prepare(path: Path, draw: np.random.Generator | None) -> np.ndarray:
        image = load_image(path)
        return augment(image, spec, draw) if augment and draw else resized(image, spec)

    with ThreadPoolExecutor() as pool:
        images = np.stack(list(pool.map(prepare, paths, draws)))
    return images.reshape(len(studies), count, *images.shape[1:])
