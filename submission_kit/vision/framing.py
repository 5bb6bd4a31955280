"""From an image of any size to the square of pixels that an encoder takes."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from submission_kit.vision.encoders import FeatureSpec, HubEncoder

CROP_MARGIN = 256 / 224

Augmentation = Callable[[Image.Image, FeatureSpec, np.random.Generator], np.ndarray]


def resized(image: Image.Image, spec: FeatureSpec) -> np.ndarray:
    """Squashed to size, or with `crop` to a little more, of which the centre is kept."""
    if isinstance(spec.architecture, HubEncoder):
        return spec.architecture.config.preprocessing.frame(image)
    size = spec.architecture.size
    side = _uncropped(spec) if spec.crop else size
    corner = (side - size) // 2
    return _scaled(image, spec, side, side)[corner : corner + size, corner : corner + size]


def random_crop(
    image: Image.Image, spec: FeatureSpec, generator: np.random.Generator
) -> np.ndarray:
    """UMass's augmentation: squashed to 256 a side, and a random 224 of that."""
    side = _uncropped(spec)
    return _anywhere(_scaled(image, spec, side, side), spec, generator)


def random_crop_and_mirror(
    image: Image.Image, spec: FeatureSpec, generator: np.random.Generator
) -> np.ndarray:
    """R2Gen's augmentation: the shorter side to 256, a random 224, and half the time mirrored."""
    width, height = (side * _uncropped(spec) // min(image.size) for side in image.size)
    crop = _anywhere(_scaled(image, spec, width, height), spec, generator)
    return crop[:, ::-1] if generator.random() < 0.5 else crop


def _uncropped(spec: FeatureSpec) -> int:
    return round(spec.architecture.size * CROP_MARGIN)


def _scaled(image: Image.Image, spec: FeatureSpec, width: int, height: int) -> np.ndarray:
    resampling = Image.Resampling[spec.resize.upper()]
    if isinstance(spec.architecture, HubEncoder):
        resampling = spec.architecture.config.preprocessing.resampling
    return np.asarray(image.resize((width, height), resampling))


def _anywhere(whole: np.ndarray, spec: FeatureSpec, generator: np.random.Generator) -> np.ndarray:
    size = spec.architecture.size
    top, left = generator.integers(np.subtract(whole.shape[:2], size), endpoint=True)
    return whole[top : top + size, left : left + size]
