"""The unit of data, and a collection of them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

SplitMode = Literal["image", "case", "given", "overfit"]

Views = tuple[Path, ...]
"""The images of one study. This is all that a captioner learns about a study to caption."""


@dataclass(frozen=True, slots=True)
class Study:
    id: str
    images: Views
    caption: str | None = None
    concepts: tuple[str, ...] | None = None
    case: str | None = None


@dataclass(frozen=True)
class Dataset:
    """Studies in the sets that their publisher gave them.

    Attributes:
        metric, text: how this data set's field scores captions.
        edition: the ImageCLEF year whose submission file a run should write.
        published_as: its name in the papers, if it is the very set that they scored.
        notes: what a reader of results should know, such as studies left out and why.
    """

    name: str
    root: Path
    train: tuple[Study, ...]
    val: tuple[Study, ...] = ()
    test: tuple[Study, ...] = ()
    metric: str = "imageclef"
    text: str | None = None
    edition: int | None = None
    published_as: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def usual_split(self) -> SplitMode:
        """For a run that names none. Report generation is compared on the publisher's sets."""
        return "given" if self.metric == "coco" else "image"

    @property
    def studies(self) -> tuple[Study, ...]:
        return self.train + self.val + self.test


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large set is a million small objects, which Python would search for cycles many times."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
