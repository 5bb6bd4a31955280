"""Feature fusion: one unit vector for a study, from its features under several encoders."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from submission_kit.datasets.dataset import Views
from submission_kit.nearest import normalised
from submission_kit.vision.encoders import ENCODERS, FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank

EncoderNames = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]

DEFAULT_ENCODERS = ("DenseNet121", "DenseNet201", "DINOv2")
# The first studies, a seeded sample, are enough to find a mean.
STUDIES_IN_CENTRE = 3500
STUDIES_PER_BLOCK = 8192


def feature_specs(encoders: Sequence[str]) -> tuple[FeatureSpec, ...]:
    """The features to fuse. CNNs resize as in the thesis's runs, so as to share their cache."""
    cnns = {name for name, encoder in ENCODERS.items() if encoder.grid > 1}
    return tuple(
        FeatureSpec(name, resize="nearest" if name in cnns else "bicubic") for name in encoders
    )


def study_features(
    bank: FeatureBank, specs: Sequence[FeatureSpec], studies: Sequence[Views]
) -> list[np.ndarray]:
    """One matrix for each encoder, with a row for each study. A study's views are averaged."""
    images = [image for views in studies for image in views]
    counts = np.array([len(views) for views in studies])
    matrices = (bank.read(spec, images) for spec in specs)
    if len(images) == len(studies):
        return list(matrices)
    sums = (np.add.reduceat(matrix, np.cumsum(counts) - counts) for matrix in matrices)
    return [matrix / counts[:, None].astype(np.float32) for matrix in sums]


def centre_of(features: Sequence[np.ndarray]) -> np.ndarray:
    """The mean that `fused` subtracts."""
    return np.concatenate([_rooted(matrix[:STUDIES_IN_CENTRE]).mean(axis=0) for matrix in features])


def fused(features: Sequence[np.ndarray], centre: np.ndarray) -> np.ndarray:
    """Centred unit vectors, whose dot product is the mean of the encoders' cosine similarities."""
    centres = np.split(centre, np.cumsum([matrix.shape[1] for matrix in features])[:-1])
    parts = [normalised(_rooted(part) - mean) for part, mean in zip(features, centres, strict=True)]
    return np.hstack(parts) / len(parts) ** 0.5


def read_centre(
    bank: FeatureBank, specs: Sequence[FeatureSpec], studies: Sequence[Views]
) -> np.ndarray:
    return centre_of(study_features(bank, specs, studies[:STUDIES_IN_CENTRE]))


def read_fused(
    bank: FeatureBank,
    specs: Sequence[FeatureSpec],
    studies: Sequence[Views],
    centre: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The studies' fused vectors, and the centre, which is their own unless one is given.

    They are read in blocks, so that the raw features are never all in memory.
    """
    if centre is None:
        centre = read_centre(bank, specs, studies)
    vectors = np.empty((len(studies), len(centre)), np.float32)
    for start in range(0, len(studies), STUDIES_PER_BLOCK):
        block = slice(start, start + STUDIES_PER_BLOCK)
        vectors[block] = fused(study_features(bank, specs, studies[block]), centre)
    return vectors, centre


def _rooted(matrix: np.ndarray) -> np.ndarray:
    """The signed square root, which keeps a few large activations from deciding everything."""
    return np.sign(matrix) * np.sqrt(np.abs(matrix))
