"""Features of images: computed once, kept in the cache, read back on demand."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evaluator.errors import InputError
from submission_kit.progress import note, progress
from submission_kit.store.cache import free_space, require_space, section
from submission_kit.store.features import FeatureShards
from submission_kit.store.keys import features_key
from submission_kit.store.weights import Source, Weights, resolve
from submission_kit.vision.encoders import FeatureSpec, HubEncoder
from submission_kit.vision.runtime.embedding import (
    REDUCED_SIDE,
    Encoders,
    Features,
    Job,
    Threads,
    Workers,
)
from submission_kit.vision.vector_file import VectorFile

if TYPE_CHECKING:
    import keras

SECONDS_BETWEEN_SHARDS = 3
# Patch grids leave the rest of the free space to checkpoints and results.
SHARE_OF_DISK_FOR_PATCHES = 0.8


class FeatureBank:
    """The features of a run's images, by any encoder.

    Attributes:
        digests: the content digest of every image that may be asked for.
        weights: the resolved sources.
        workers: where to embed. By default, on this machine.
        ids: the study of each image of a data set, by which a file of vectors is read.
        reduces_jpegs: decode large JPEGs at a fraction of their size, as the fast precisions do.
        embedded: how many images this bank has had to embed.
    """

    def __init__(
        self,
        digests: Mapping[Path, str],
        weights: Mapping[Source, Weights],
        precision: str = "float32",
        workers: Workers | None = None,
    ) -> None:
        self.digests = digests
        self.weights = dict(weights)
        self.precision = precision
        self.workers = workers or Threads()
        self.ids: Mapping[Path, str] = {}
        self.reduces_jpegs = precision != "float32"
        self.embedded = 0
        self._vector_files: dict[str, VectorFile] = {}
        self._shards: dict[FeatureSpec, FeatureShards] = {}
        self._streams: dict[FeatureSpec, Threads] = {}

    @cached_property
    def engine(self) -> str:
        return self.workers.choose_engine(self.precision)

    def backbone(self, spec: FeatureSpec) -> keras.Model:
        """A new copy of the encoder to fine-tune: scaled pixels in, the last feature map out."""
        if spec.is_vector_file:
            raise InputError(
                f"{spec.encoder} holds vectors, and this run needs an encoder that it can show "
                "pixels to. Name such an encoder, or turn off fine-tuning and augmentation."
            )
        return self._new_backbone(spec)

    def shape(self, spec: FeatureSpec) -> tuple[int, ...]:
        """The shape of one image's features."""
        if spec.is_vector_file:
            return self._vectors(spec).shape(spec.patches)
        grid, width = self._map_size(spec)
        return (grid * grid, width) if spec.patches else (width,)

    def read(self, spec: FeatureSpec, images: Sequence[Path]) -> np.ndarray:
        """One row per image. Patch grids are large, so ask for them a batch at a time."""
        if spec.is_vector_file:
            return self._vectors(spec).read(images, spec.patches)
        spec = self._in_place_of(spec)
        digests = [self.digests[image] for image in images]
        self.prepare([spec], images)
        while spec not in self._streams:
            if (stacked := self._shards_of(spec).read(digests)) is not None:
                return stacked
            self.prepare([spec], images)
        reduced = self._reduced([spec])
        jobs = [
            Job(self.digests[image], image, (spec,), reduced) for image in dict.fromkeys(images)
        ]
        rows: dict[str, np.ndarray] = {}
        for features in self._streams[spec].embed(self._encoders([spec]), jobs):
            rows |= features[spec]
        return np.stack([rows[digest] for digest in digests])

    def prepare(self, specs: Sequence[FeatureSpec], images: Iterable[Path]) -> None:
        """Embed whatever the cache lacks, decoding each image once for all of `specs`."""
        images = list(images)
        for spec in specs:
            if spec.is_vector_file:
                self._vectors(spec).rows(images)
        specs = [self._in_place_of(spec) for spec in specs if not spec.is_vector_file]
        specs = [spec for spec in specs if spec not in self._streams]
        paths = {self.digests[image]: image for image in images} if specs else {}
        lacking = self._affordable({spec: self._shards_of(spec).missing(paths) for spec in specs})
        if not lacking:
            return
        jobs, reduced = [], self._reduced(lacking)
        for digest in sorted(set().union(*lacking.values())):
            wanted = tuple(spec for spec in lacking if digest in lacking[spec])
            jobs.append(Job(digest, paths[digest], wanted, reduced))
        self._embed(self._encoders(lacking), jobs)

    def _embed(self, encoders: Encoders, jobs: Sequence[Job]) -> None:
        unsaved: Features = {spec: {} for spec, _ in encoders.requests}
        with closing(self.workers.embed(encoders, jobs)) as results:
            # The first result waits for the export and loading, which the time left must not count.
            first = next(results)
            saved_at = time.monotonic()
            try:
                with progress("Embedding images", len(jobs)) as advance:
                    for features in chain([first], results):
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

    def _reduced(self, specs: Iterable[FeatureSpec]) -> frozenset[FeatureSpec]:
        return frozenset(
            spec for spec in specs if self.reduces_jpegs and spec.architecture.size <= REDUCED_SIDE
        )

    def _encoders(self, specs: Iterable[FeatureSpec]) -> Encoders:
        requests = tuple((spec, self._weights_of(spec)) for spec in specs)
        return Encoders(requests, self.engine, self.precision)

    def _save(self, unsaved: Features) -> None:
        for spec, rows in unsaved.items():
            if rows:
                self._shards_of(spec).add(rows)
                rows.clear()

    def _weights_of(self, spec: FeatureSpec) -> Weights:
        if spec.source not in self.weights:  # A file that the run itself has trained.
            self.weights[spec.source] = resolve(spec.source)
        return self.weights[spec.source]

    def _vectors(self, spec: FeatureSpec) -> VectorFile:
        if spec.encoder not in self._vector_files:
            file = VectorFile(Path(spec.encoder).expanduser(), self.ids)
            # Every id is looked for at once, also in a trial, which reads only a few.
            file.rows([image for image in self.ids if image in self.digests])
            self._vector_files[spec.encoder] = file
        return self._vector_files[spec.encoder]

    def _shards_of(self, spec: FeatureSpec) -> FeatureShards:
        if spec not in self._shards:
            framing = f"{spec.resize}, cropped" if spec.crop else spec.resize
            if isinstance(spec.architecture, HubEncoder):
                framing = repr(steps := spec.architecture.config.preprocessing)
                if steps.assumed:
                    note(
                        f"{spec.encoder} has no preprocessor_config.json or image_converter.json. "
                        f"Its images get {spec.architecture.config.family}'s usual scaling."
                    )
            framing += f", reduced to {REDUCED_SIDE}" if self._reduced([spec]) else ""
            weights = self._weights_of(spec).digest
            key = features_key(weights, framing, spec.patches, self.engine, self.precision)
            folder = section("features") / f"{spec.short_name}-{key}"
            self._shards[spec] = FeatureShards(folder, self.shape(spec))
        return self._shards[spec]

    # With `_encoders` and `_weights_of`, these are what a bank of stand-in encoders overrides.

    def _in_place_of(self, spec: FeatureSpec) -> FeatureSpec:
        return spec

    def _map_size(self, spec: FeatureSpec) -> tuple[int, int]:
        """The side and the width of the encoder's last map."""
        return spec.architecture.grid, spec.architecture.width

    def _new_backbone(self, spec: FeatureSpec) -> keras.Model:
        from submission_kit.vision.backbones.building import build_backbone

        return build_backbone(spec.encoder, self._weights_of(spec).path, patches=spec.patches)
