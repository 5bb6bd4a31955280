"""Features of images: computed once, kept in the cache, read back on demand."""

import math
import time
from collections import deque
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from submission_kit.datasets.images import load_image
from submission_kit.progress import progress
from submission_kit.store.cache import content_key, require_space, section
from submission_kit.store.features import FeatureShards
from submission_kit.vision import engines
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.weights import Source, Weights

# Raise this when a change to decoding, resizing or scaling alters features.
PIXELS_VERSION = 1
SECONDS_BETWEEN_SHARDS = 3
IMAGES_PER_TASK = {"openvino": 2, "keras": 32, "trial": 8}

Features = dict[FeatureSpec, dict[str, np.ndarray]]


class FeatureBank:
    """Args:
    digests: the content digest of every image that may be asked for.
    weights: the resolved files. None makes this a trial, with a random stand-in encoder.
    """

    def __init__(
        self,
        digests: Mapping[Path, str],
        weights: Mapping[Source, Weights] | None,
        precision: str = "float32",
    ) -> None:
        self.digests = digests
        self.weights = weights or {}
        self.precision = precision
        self.engine = "trial" if weights is None else engines.choose_engine()
        self.embedded = 0
        self._shards: dict[FeatureSpec, FeatureShards] = {}

    def shape(self, spec: FeatureSpec) -> tuple[int, ...]:
        grid, width = spec.architecture.grid, spec.architecture.width
        if self.engine == "trial":
            grid, width = engines.TRIAL_GRID, engines.TRIAL_WIDTH
        return (grid * grid, width) if spec.patches else (width,)

    def read(self, spec: FeatureSpec, images: Sequence[Path]) -> np.ndarray:
        """One row per image. Patch grids are large, so ask for them a batch at a time."""
        self.prepare([spec], images)
        return self._shards_of(spec).read([self.digests[image] for image in images])

    def prepare(self, specs: Sequence[FeatureSpec], images: Iterable[Path]) -> None:
        """Embed whatever the cache lacks, decoding each image once for all of `specs`."""
        paths = {self.digests[image]: image for image in images} if specs else {}
        lacking = {spec: self._shards_of(spec).missing(paths) for spec in specs}
        lacking = {spec: digests for spec, digests in lacking.items() if digests}
        if not lacking:
            return
        values = sum(
            len(digests) * math.prod(self.shape(spec)) for spec, digests in lacking.items()
        )
        require_space(section("features"), 4 * values, "The features")

        todo = sorted(set().union(*lacking.values()))
        unsaved: Features = {spec: {} for spec in lacking}
        runners = dict(zip(lacking, self._engines(list(lacking)), strict=True))
        saved_at = time.monotonic()
        try:
            with (
                progress("Embedding images", len(todo)) as advance,
                closing(self._embed(todo, paths, lacking, runners)) as results,
            ):
                for count, features in results:
                    for spec, rows in features.items():
                        unsaved[spec].update(rows)
                    if time.monotonic() - saved_at > SECONDS_BETWEEN_SHARDS:
                        self._save(unsaved)
                        saved_at = time.monotonic()
                    self.embedded += count
                    advance(count)
        finally:
            self._save(unsaved)

    def _embed(
        self,
        todo: list[str],
        paths: Mapping[str, Path],
        lacking: Mapping[FeatureSpec, set[str]],
        runners: Mapping[FeatureSpec, engines.Engine],
    ) -> Generator[tuple[int, Features], None, None]:
        def task(digests: list[str]) -> tuple[int, Features]:
            images = {digest: load_image(paths[digest]) for digest in digests}
            features = {}
            for spec, run in runners.items():
                if wanted := [digest for digest in digests if digest in lacking[spec]]:
                    pixels = np.stack([resized(images[digest], spec) for digest in wanted])
                    features[spec] = dict(zip(wanted, run(pixels), strict=True))
            return len(digests), features

        # One thread more than the engine has streams, so that decoding overlaps with it.
        threads, size = engines.cores() + 1, IMAGES_PER_TASK[self.engine]
        running: deque[Future[tuple[int, Features]]] = deque()
        pool = ThreadPoolExecutor(threads)
        try:
            for start in range(0, len(todo), size):
                running.append(pool.submit(task, todo[start : start + size]))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _engines(self, specs: list[FeatureSpec]) -> list[engines.Engine]:
        if self.engine == "trial":
            return [engines.trial_engine(spec) for spec in specs]
        load = engines.keras_engines if self.engine == "keras" else engines.openvino_engines
        return load([(spec, self.weights[spec.source]) for spec in specs], self.precision)

    def _save(self, unsaved: Features) -> None:
        for spec, rows in unsaved.items():
            if rows:
                self._shards_of(spec).add(rows)
                rows.clear()

    def _shards_of(self, spec: FeatureSpec) -> FeatureShards:
        if spec not in self._shards:
            weights = None if self.engine == "trial" else self.weights[spec.source].digest
            key = content_key(
                PIXELS_VERSION, weights, spec.resize, spec.patches, self.engine, self.precision
            )
            folder = section("features") / f"{spec.encoder}-{key}"
            self._shards[spec] = FeatureShards(folder, self.shape(spec))
        return self._shards[spec]


def resized(image: Image.Image, spec: FeatureSpec) -> np.ndarray:
    size = spec.architecture.size
    return np.asarray(image.resize((size, size), Image.Resampling[spec.resize.upper()]))
