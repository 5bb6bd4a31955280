"""The sections of `result.json`."""

from typing import Any

import msgspec

Scores = dict[str, float]


class Published(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A row of a paper's table, with its scores on a scale of 0 to 1."""

    source: str
    dataset: str
    split: str
    scores: dict[str, float]
    text: str | None = None


class DatasetRecord(msgspec.Struct):
    """The data set of a run.

    Attributes:
        fingerprint: A hash of its ids, images and labels.
        root: Its folder, relative to the run's, or the name of a demo.
        split: How its labelled studies were divided, in words.
        files: Lines that say which files were read, and which were left.
        unreadable: The studies whose images could not be read, each with the cause.
    """

    name: str
    fingerprint: str
    root: str
    split: str
    sizes: dict[str, int]
    published_as: str | None
    edition: int | None
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    unreadable: dict[str, str] = {}


class StepRecord(msgspec.Struct):
    """One method of a run. `version` is that of its code."""

    method: str
    settings: dict[str, Any]
    parents: dict[str, str]
    task: str = "captions"
    version: str = "1"


class FileRecord(msgspec.Struct, array_like=True):
    size: int
    checksum: str


class Controls(msgspec.Struct):
    """What tells whether a split's score means anything.

    Attributes:
        constant: The scores of the best prediction that is the same for every image.
        shuffled: The main score with the run's predictions moved between images.
        unbeaten: Which of those two the main score does not beat significantly.
    """

    constant: Scores
    shuffled: float
    references_in_training: float
    unbeaten: tuple[str, ...] = ()


class MetricRecord(msgspec.Struct):
    """A metric that a run is reported in.

    Attributes:
        titles: The title of each of its keys in `Record.scores`.
        images: For each split with stored scores, how many images they cover.
        stand_in: Another model took the place of the metric's own.
        mean: It is a mean of other metrics, and has no stored scores of its own.
    """

    name: str
    signature: str
    titles: dict[str, str]
    main: str
    images: dict[str, int]
    notes: tuple[str, ...] = ()
    stand_in: bool = False
    mean: bool = False


class Outputs(msgspec.Struct):
    """A split's predictions. `shared` counts studies whose case or very image was learnt from."""

    distinct: int
    fallbacks: int
    shared: int | None = None


class ConventionRecord(msgspec.Struct):
    scores: Scores
    constant: Scores
    signature: str
