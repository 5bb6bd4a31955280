"""`result.json`: what a finished run was, and what it scored."""

from pathlib import Path
from typing import Any

import msgspec

from evaluator.errors import InputError

FORMAT_VERSION = 1
RECORD_FILE = "result.json"

Scores = dict[str, float]


class Published(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A row of a paper's table, with its scores on a scale of 0 to 1."""

    source: str
    dataset: str
    split: str
    scores: dict[str, float]
    text: str | None = None


class DatasetRecord(msgspec.Struct):
    name: str
    fingerprint: str
    root: str
    split: str
    sizes: dict[str, int]
    published_as: str | None
    edition: int | None
    notes: tuple[str, ...] = ()


class StepRecord(msgspec.Struct):
    method: str
    settings: dict[str, Any]
    parents: dict[str, str]


class Controls(msgspec.Struct):
    """What tells whether a split's score means anything."""

    constant: Scores
    shuffled: float
    references_in_training: float


class Outputs(msgspec.Struct):
    distinct: int
    fallbacks: int


class ConventionRecord(msgspec.Struct):
    scores: Scores
    constant: Scores
    signature: str


class Record(msgspec.Struct, kw_only=True):
    """Attributes:
    key: a hash of everything that decides the predictions.
    definition: the run and those that it is built from, parents first.
    conventions: for report generation, the reported split under each text convention.
    weights: the digest of each pretrained file, by where it came from.
    """

    format_version: int = FORMAT_VERSION
    run: str
    label: str
    key: str
    trial: bool
    readable: bool = True
    seed: int
    precision: str
    dataset: DatasetRecord
    metric: str
    text: str | None
    main_score: str
    reported_split: str
    scores: dict[str, Scores]
    signatures: dict[str, str]
    controls: dict[str, Controls]
    outputs: dict[str, Outputs]
    conventions: dict[str, ConventionRecord]
    published: tuple[Published, ...]
    definition: dict[str, StepRecord]
    departures: list[str]
    notes: list[str]
    upload: str | None
    weights: dict[str, str]
    engine: str
    versions: dict[str, str]
    timings: dict[str, float]


class Result(msgspec.Struct):
    """A finished run."""

    folder: Path
    record: Record


def read_result(folder: Path | str) -> Result:
    path = Path(folder) / RECORD_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no finished run: it has no {RECORD_FILE}.")
    try:
        content = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if content.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer release. Upgrade the kit to open it.")
        return Result(Path(folder), msgspec.convert(content, Record))
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a result of this kit: {error}.") from error
