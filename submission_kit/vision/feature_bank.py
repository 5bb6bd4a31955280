"""Features of images: computed once, kept in the cache, read back on demand."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from submission_kit.progress import note, progress
from submission_kit.store.cache import content_key, free_space, require_space, section
from submission_kit.store.features import FeatureShards
from submission_kit.store.weights import Source, Weights, resolve
from submission_kit.vision.encoders import TRIAL_GRID, TRIAL_WIDTH, FeatureSpec
from submission_kit.vision.runtime.embedding import Encoders, Features, Job, Threads, Workers

if TYPE_CHECKING:
    import keras

# Raise this when a change to decoding, resizing or scaling alters features.
PIXELS_VERSION = 2
SECONDS_BETWEEN_SHARDS = 3
# Patch grids leave the rest of the free space to checkpoints and results.
SHARE_OF_DISK_FOR_PATCHES = 0.8
NO_WEIGHTS = Weights(Path(), "random", "")


class FeatureBank:
    """Args:
    digests: the content digest of every image that may be asked for.
    weights: the resolved files. None makes this a trial, with a random stand-in encoder.
    workers: where to embed. By default, on this machine.
    """

    def __init__(
        self,
        digests: Mapping[Path, str],
        weights: Mapping[Source, Weights] | None,
        precision: str = "float32",
        workers: Workers | None = None,
    ) -> None:
        self.digests = digests
        self.weights = dict(weights or {})
        self.precision = precision
        self.workers = workers or Threads()
        if weights is None:
            self.engine = "trial"
        self.embedded = 0
        self._shards: dict[FeatureSpec, FeatureShards] = {}
        self._streams: dict[FeatureSpec, Threads] = {}

    @cached_property
    def engine(self) -> str:
        return self.workers.choose_engine(self.precision)

    def backbone(self, spec: FeatureSpec) -> "keras.Model":
        """A new copy of the encoder to fine-tune: scaled pixels in, the last feature map out."""
        from submission_kit.vision.backbones.building import build_backbone

        return build_backbone(spec.encoder, self._weights_of(spec).path)

    def shape(self, spec: FeatureSpec) -> tuple[int, ...]:
        grid, width = spec.architecture.grid, spec.architecture.width
        if self.engine == "trial":
            grid, width = TRIAL_GRID, TRIAL_WIDTH
        return (grid * grid, width) if spec.patches else (width,)

    def read(self, spec: FeatureSpec, images: Sequence[Path]) -> np.ndarray:
        """One row per image. Patch grids are large, so ask for them a batch at a time."""
        digests = [self.digests[image] for image in images]
        self.prepare([spec], images)
        while spec not in self._streams:
            if (stacked := self._shards_of(spec).read(digests)) is not None:
                return stacked
            self.prepare([spec], images)
        jobs = [Job(self.digests[image], image, (spec,)) for image in dict.fromkeys(images)]
        rows: dict[str, np.ndarray] = {}
        for features in self._streams[spec].embed(self._encoders([spec]), jobs):
            rows |= features[spec]
        return np.stack([rows[digest] for digest in digests])

    def prepare(self, specs: Sequence[FeatureSpec], images: Iterable[Path]) -> None:
        """Embed whatever the cache lacks, decoding each image once for all of `specs`."""
        specs = [spec for spec in specs if spec not in self._streams]
        paths = {self.digests[image]: image for image in images} if specs else {}
        lacking = self._affordable({spec: self._shards_of(spec).missing(paths) for spec in specs})
        if not lacking:
            return
        jobs = [
            Job(digest, paths[digest], tuple(spec for spec in lacking if digest in lacking[spec]))
            for digest in sorted(set().union(*lacking.values()))
        ]
        unsaved: Features = {spec: {} for spec in lacking}
        saved_at = time.monotonic()
        try:
            with (
                progress("Embedding images", len(jobs)) as advance,
                closing(self.workers.embed(self._encoders(lacking), jobs)) as results,
            ):
                for features in results:
                    for spec, rows in features.items():
                        unsaved[spec].update(rows)
                    if time.monotonic() - saved_at > SECONDS_BETWEEN_SHARDS:
                        self._save(unsaved)
                        saved_at = time.monotonic()
                    count = len(set().union(*features.values()))
                    self.embedded += count
                    advance(count)
        finally:
            self._save(unsaved)

    def _affordable(self, lacking: Mapping[FeatureSpec, set[str]]) -> dict[FeatureSpec, set[str]]:
        """What is to be cached. Patch grids that the disk cannot hold are streamed instead."""
        kept, needed = {}, 0
        for spec in (spec for spec in lacking if lacking[spec]):
            size = 4 * len(lacking[spec]) * math.prod(self.shape(spec))
            room = SHARE_OF_DISK_FOR_PATCHES * free_space(section("features"))
            if spec.patches and needed + size > room:
                self._streams[spec] = Threads(keep=True)
                note(
                    f"{spec.encoder}'s patches need {size / 1e9:.1f} GB, more than the cache has "
                    "room for. They will be computed again in every epoch."
                )
            else:
                kept[spec], needed = lacking[spec], needed + size
                require_space(section("features"), needed, "The features")
        return kept

    def _encoders(self, specs: Iterable[FeatureSpec]) -> Encoders:
        requests = tuple((spec, self._weights_of(spec)) for spec in specs)
        return Encoders(requests, self.engine, self.precision)

    def _save(self, unsaved: Features) -> None:
        for spec, rows in unsaved.items():
            if rows:
                self._shards_of(spec).add(rows)
                rows.clear()

    def _weights_of(self, spec: FeatureSpec) -> Weights:
        if self.engine == "trial":
            return NO_WEIGHTS
        if spec.source not in self.weights:  # A file that the run itself has trained.
            self.weights[spec.source] = resolve(spec.source)
        return self.weights[spec.source]

    def _shards_of(self, spec: FeatureSpec) -> FeatureShards:
        if spec not in self._shards:
            weights = self._weights_of(spec).digest
            framing = f"{spec.resize}, cropped" if spec.crop else spec.resize
            key = content_key(
                PIXELS_VERSION, weights, framing, spec.patches, self.engine, self.precision
            )
            folder = section("features") / f"{spec.encoder}-{key}"
            self._shards[spec] = FeatureShards(folder, self.shape(spec))
        return self._shards[spec]
