"""The encoders of a trial: tiny, random and quick, with nothing to download."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from submission_kit.store.weights import Weights
from submission_kit.vision.encoders import FeatureSpec, HubEncoder
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.runtime.embedding import Encoders, Engines, Workers
from submission_kit.vision.runtime.engines import Engine

if TYPE_CHECKING:
    import keras

GRID, WIDTH = 2, 32
NO_WEIGHTS = Weights(Path(), "random", "")


class ToyFeatureBank(FeatureBank):
    """A feature bank in which a toy stands in for every encoder. A file of vectors is read."""

    def __init__(
        self,
        digests: Mapping[Path, str],
        precision: str = "float32",
        workers: Workers | None = None,
    ) -> None:
        super().__init__(digests, {}, precision, workers)
        self.engine = "trial"

    def _in_place_of(self, spec: FeatureSpec) -> FeatureSpec:
        """`spec`, or DINOv2's for a model from the hub, whose framing only a download tells."""
        is_unknown = isinstance(spec.architecture, HubEncoder)
        return FeatureSpec("DINOv2", patches=spec.patches) if is_unknown else spec

    def _map_size(self, spec: FeatureSpec) -> tuple[int, int]:
        return GRID, WIDTH

    def _new_backbone(self, spec: FeatureSpec) -> keras.Model:
        return toy_backbone(spec.architecture.size)

    def _weights_of(self, spec: FeatureSpec) -> Weights:
        return NO_WEIGHTS

    def _encoders(self, specs: Iterable[FeatureSpec]) -> Encoders:
        return ToyEncoders(tuple((spec, NO_WEIGHTS) for spec in specs), self.engine, self.precision)


class ToyEncoders(Encoders):
    def load(self, threads: int) -> Engines:
        return {spec: toy_engine(spec) for spec, _ in self.requests}


def toy_engine(spec: FeatureSpec) -> Engine:
    """A random projection of a coarse sample of the pixels, seeded by the encoder's name."""
    samples = np.linspace(0, spec.architecture.size - 1, 8 * GRID).astype(int)
    kernel = np.random.default_rng(list(spec.encoder.encode())).normal(size=(192, WIDTH))

    def run(pixels: np.ndarray) -> np.ndarray:
        coarse = pixels[:, samples][:, :, samples].reshape(-1, GRID, 8, GRID, 8, 3)
        patches = np.abs(coarse.swapaxes(2, 3).reshape(-1, GRID**2, 192) @ kernel) / 2550
        return (patches if spec.patches else patches.mean(axis=1)).astype(np.float32)

    return run


def toy_backbone(size: int) -> keras.Model:
    """A random CNN of three layers, whose map is as large as the toy engine's."""
    import keras

    pixels = keras.Input((size, size, 3))
    x = keras.layers.AveragePooling2D(size // 8)(pixels)
    for _ in range(3):
        x = keras.layers.Conv2D(WIDTH, 3, activation="relu")(x)
        x = keras.layers.BatchNormalization()(x)
    return keras.Model(pixels, x)
