"""What a network is shown of a study: its views' cached features, or their pixels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from submission_kit.captioners.base import Captioner, Count, Settings
from submission_kit.datasets.dataset import Views
from submission_kit.datasets.images import load_image
from submission_kit.store.weights import Source
from submission_kit.vision.encoders import FeatureSpec, Resize
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.framing import Augmentation, resized

if TYPE_CHECKING:
    import keras

    from submission_kit.networks.generation import ImageLoader


class LookingSettings(Settings, frozen=True):
    """Attributes:
    fine_tune_cnn: train the encoder too.
    views: the most images of a study to look at.
    """

    encoder: str = "TorchResNet101"
    weights: str = "declared"
    resize: Resize = "bilinear"
    fine_tune_cnn: bool = False
    views: Count = 2

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec(self.encoder, self.weights, self.resize)

    @property
    def augmentation(self) -> Augmentation | None:
        return None

    @property
    def from_pixels(self) -> bool:
        """Otherwise an image always gives the same features, and they come from the cache."""
        return self.fine_tune_cnn or self.augmentation is not None

    def features(self) -> tuple[FeatureSpec, ...]:
        return () if self.from_pixels else (self.spec,)

    def sources(self) -> tuple[Source, ...]:
        return (self.spec.source,)

    def sees_images(self) -> bool:
        return True


SettingsType = TypeVar("SettingsType", bound=LookingSettings)


class Looking(Captioner[SettingsType]):
    """A captioner whose network looks at images."""

    def views_per_study(self, studies: Sequence[Views]) -> int:
        return min(self.settings.views, max(map(len, studies)))

    def look(self, views: int) -> "ImageLoader":
        settings = self.settings

        def look(studies: Sequence[Views], generator: np.random.Generator | None) -> np.ndarray:
            if settings.from_pixels:
                return pixels(settings.spec, studies, views, settings.augmentation, generator)
            return patches(self.context.bank, settings.spec, studies, views)

        return look

    def new_backbone(self) -> "keras.Model":
        from submission_kit.vision.backbones.building import build_backbone, trial_backbone

        spec = self.settings.spec
        if self.context.trial:
            return trial_backbone(spec.encoder)
        return build_backbone(spec.encoder, self.context.weights[spec.source].path)

    def feature_dim(self, backbone: "keras.Model | None") -> int:
        spec = self.settings.spec
        return (backbone.output_shape if backbone else self.context.bank.shape(spec))[-1]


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
    """`[study, view, height, width, 3]`. Only a training gives a generator."""
    paths = first_views(studies, count)
    draws = [None] * len(paths) if generator is None else generator.spawn(len(paths))

    def prepare(path: Path, draw: np.random.Generator | None) -> np.ndarray:
        image = load_image(path)
        return augment(image, spec, draw) if augment and draw else resized(image, spec)

    with ThreadPoolExecutor() as pool:
        images = np.stack(list(pool.map(prepare, paths, draws)))
    return images.reshape(len(studies), count, *images.shape[1:])
