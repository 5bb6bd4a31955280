"""`result.json`: what a finished run was, and what it scored."""

from pathlib import Path
from typing import Any

import msgspec

from evaluator.errors import InputError, first_few
from evaluator.files import atomic_path
from evaluator.results.folder import RECORD, RunFiles, checksum

FORMAT_VERSION = 2
RECORD_FILE = RECORD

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
    """What tells whether a split's score means anything."""

    constant: Scores
    shuffled: float
    references_in_training: float


class Outputs(msgspec.Struct):
    """A split's predictions. `shared` counts studies whose case or very image was learnt from."""

    distinct: int
    fallbacks: int
    shared: int | None = None


class ConventionRecord(msgspec.Struct):
    scores: Scores
    constant: Scores
    signature: str


class Record(msgspec.Struct, kw_only=True):
    """A finished run.

    Attributes:
        request: A hash of what was asked for: definitions, weights, data and options.
        key: A hash of the request and of the versions of its methods.
        metric, text: The metric that the run was selected by, and its text convention.
        definition: The run and those that it is built from, parents first.
        conventions: For report generation, the reported split under each text convention.
        weights: The digest of each pretrained file, by where it came from.
        files: Every file that the run wrote, apart from this record and the stored scores.
    """

    format_version: int = FORMAT_VERSION
    run: str
    label: str
    key: str
    request: str = ""
    task: str = "captions"
    trial: bool
    readable: bool = True
    seed: int
    split_seed: int = 0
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
    hardware: dict[str, str] = {}
    files: dict[str, FileRecord] = {}

    @property
    def system(self) -> bytes:
        """What results have in common that differ only in their seeds."""
        data = (self.dataset.fingerprint, self.dataset.split)
        weights = sorted(self.weights.values())
        return msgspec.json.encode((self.definition, weights, data, self.precision, self.trial))


class Result(msgspec.Struct):
    """A finished run."""

    folder: Path
    record: Record

    @property
    def files(self) -> RunFiles:
        return RunFiles(self.folder)

    def damaged(self, *, thorough: bool = False) -> list[str]:
        """The files that are missing or changed. A model's content is read only if `thorough`."""
        files, record = self.files, self.record
        if not record.files:  # Format 1 has no checksums.
            needed = [*map(files.predictions, record.outputs), *map(files.model, record.definition)]
            needed += [self.folder / record.upload] if record.upload else []
            return [path.name for path in needed if not (path.exists() and path.stat().st_size)]

        def is_whole(path: Path, stored: FileRecord) -> bool:
            if not path.is_file() or path.stat().st_size != stored.size:
                return False
            is_model = path.is_relative_to(files.models)
            return (is_model and not thorough) or checksum(path) == stored.checksum

        stored = record.files.items()
        return [name for name, file in stored if not is_whole(self.folder / name, file)]

    def require_whole(self, *, thorough: bool = False) -> None:
        if damaged := self.damaged(thorough=thorough):
            raise InputError(
                f"{self.folder} is damaged: {first_few(damaged)} went missing or changed after "
                "the run. Repeat the run to write it again."
            )


def read_result(folder: Path | str) -> Result:
    """The finished run in `folder`, whichever release wrote it."""
    files = RunFiles(Path(folder))
    if RunFiles(files.incoming).record.is_file():  # A kill interrupted the move into place.
        files = RunFiles(files.incoming)
    if not files.record.is_file():
        raise InputError(f"{folder} holds no finished run: it has no {RECORD}.")
    return Result(files.path, read_record(files.record))


def read_record(path: Path) -> Record:
    try:
        content = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        version = content.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer release. Upgrade the kit to open it.")
        record = msgspec.convert(content, Record)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged, or is not a result of this kit: {error}.") from error
    return _from_format_1(record) if version == 1 else record


def write_record(path: Path, record: Record) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def _from_format_1(record: Record) -> Record:
    """Format 1 had one seed, and one method for concepts."""
    record.split_seed = record.seed
    for step in record.definition.values():
        step.task = "concepts" if step.method == "tagger" else "captions"
    record.task = record.definition[record.run].task
    return record
