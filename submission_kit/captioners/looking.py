"""What a network is shown of a study: its views' cached patches, or their pixels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from submission_kit.datasets.dataset import Views
from submission_kit.datasets.images import load_image
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank, resized

CROP_MARGIN = 256 / 224


def first_views(studies: Sequence[Views], count: int) -> list[Path]:
    """`count` images of each study in a row. A study that has fewer repeats them."""
    return [image for views in studies for image in (views * count)[:count]]


def patches(
    bank: FeatureBank, spec: FeatureSpec, studies: Sequence[Views], count: int
) -> np.ndarray:
    """`[study, patch, width]`, view after view."""
    grids = bank.read(spec, first_views(studies, count))
    return grids.reshape(len(studies), -1, grids.shape[-1])


def pixels(
    spec: FeatureSpec, studies: Sequence[Views], count: int, generator: np.random.Generator | None
) -> np.ndarray:
    """`[study, view, height, width, 3]`: squashed to size, or with a generator augmented."""
    paths = first_views(studies, count)
    draws = [None] * len(paths) if generator is None else generator.spawn(len(paths))

    def prepare(path: Path, draw: np.random.Generator | None) -> np.ndarray:
        image = load_image(path)
        return resized(image, spec) if draw is None else augmented(image, spec, draw)

    with ThreadPoolExecutor() as pool:
        images = np.stack(list(pool.map(prepare, paths, draws)))
    return images.reshape(len(studies), count, *images.shape[1:])


def augmented(image: Image.Image, spec: FeatureSpec, generator: np.random.Generator) -> np.ndarray:
    """R2Gen's: the shorter side to 256, a random crop of 224, and half the time a mirror image."""
    size = spec.architecture.size
    width, height = (side * round(size * CROP_MARGIN) // min(image.size) for side in image.size)
    whole = np.asarray(image.resize((width, height), Image.Resampling[spec.resize.upper()]))
    top, left = generator.integers((height - size, width - size), endpoint=True)
    crop = whole[top : top + size, left : left + size]
    return crop[:, ::-1] if generator.random() < 0.5 else crop
