"""Image files to features, in tasks that threads or a cluster's nodes carry out alike."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from submission_kit import hardware
from submission_kit.datasets.images import load_image
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.framing import resized
from submission_kit.vision.runtime import engines
from submission_kit.vision.runtime.export import Request

Features = dict[FeatureSpec, dict[str, np.ndarray]]
Engines = Mapping[FeatureSpec, engines.Engine]

# Each holds a task's images, and more would only wait for the GPU.
MOST_THREADS_FOR_KERAS = 16
# A reduced JPEG keeps this many pixels on each side. It is one figure for all encoders, so that
# an image's features do not depend on which others are computed with them.
REDUCED_SIDE = 448


class Job(NamedTuple):
    """An image, and the features that are wanted of it.

    The features in `reduced` are taken from a JPEG that is decoded at a fraction of its size.
    """

    digest: str
    path: Path
    specs: tuple[FeatureSpec, ...]
    reduced: frozenset[FeatureSpec] = frozenset()


@dataclass(frozen=True)
class Encoders:
    """All that a process must know to load some encoders."""

    requests: tuple[Request, ...]
    engine: str
    precision: str

    def load(self, threads: int) -> Engines:
        specs = [spec for spec, _ in self.requests]
        if self.engine == "keras":
            loaded = engines.keras_engines(self.requests, self.precision)
        else:
            loaded = engines.openvino_engines(self.requests, self.precision, threads)
        return dict(zip(specs, loaded, strict=True))


class Workers(Protocol):
    """Where embedding happens."""

    def choose_engine(self, precision: str) -> str: ...

    def embed(self, encoders: Encoders, jobs: Sequence[Job]) -> Generator[Features]:
        """Yield the features of a few images at a time."""


class Threads:
    """The workers of this machine. With `keep`, the encoders stay loaded for the next call."""

    def __init__(self, keep: bool = False) -> None:
        self.keep = keep
        self._loaded: dict[Encoders, Engines] = {}

    def choose_engine(self, precision: str) -> str:
        return engines.choose_engine(precision, hardware.has_gpu)

    def embed(self, encoders: Encoders, jobs: Sequence[Job]) -> Generator[Features]:
        loaded = self._loaded.get(encoders) or encoders.load(engines.cores())
        if self.keep:
            self._loaded[encoders] = loaded
        # One thread more than the engine has streams, so that decoding overlaps with it.
        threads, images_per_task = engines.cores() + 1, 2
        if encoders.engine == "keras":
            threads, images_per_task = min(threads, MOST_THREADS_FOR_KERAS), 32
        tasks = batched(jobs, images_per_task)
        pool = ThreadPoolExecutor(threads)
        try:
            yield from in_order(lambda task: pool.submit(embed, loaded, task), tasks, 2 * threads)
        finally:
            pool.shutdown(cancel_futures=True)


def embed(loaded: Engines, jobs: Sequence[Job]) -> Features:
    """The jobs' features. Each image is decoded once, and only one is held at its full size."""
    framed: Features = {spec: {} for spec in loaded}
    for job in jobs:
        sides = {spec: REDUCED_SIDE if spec in job.reduced else None for spec in job.specs}
        images = {side: load_image(job.path, at_least=side) for side in set(sides.values())}
        for spec, side in sides.items():
            framed[spec][job.digest] = resized(images[side], spec)
    return {
        spec: dict(zip(pixels, loaded[spec](np.stack(list(pixels.values()))), strict=True))
        for spec, pixels in framed.items()
        if pixels
    }


def in_order(
    submit: Callable[[Sequence[Job]], Future[Features]], tasks: Iterable[Sequence[Job]], ahead: int
) -> Generator[Features]:
    """The tasks' results, with a bounded number under way."""
    running: deque[Future[Features]] = deque()
    for task in tasks:
        running.append(submit(task))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
