"""`result.json`: what a finished run was, and what it scored."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from evaluator.choices import SCORE_TITLES
from evaluator.errors import InputError, first_few
from evaluator.files import atomic_path
from evaluator.results.folder import RECORD, RunFiles, checksum
from evaluator.results.record_parts import (
    Controls,
    ConventionRecord,
    DatasetRecord,
    FileRecord,
    MetricRecord,
    Outputs,
    Published,
    Scores,
    StepRecord,
)

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2


class Record(msgspec.Struct, kw_only=True):
    """A finished run.

    Attributes:
        request: A hash of what was asked for: definitions, weights, data and options.
        key: A hash of the request and of the versions of its methods.
        metric, text: The metric that the run was selected by, and its text convention.
        metrics: Those that it is reported in, of which the first is that one.
        lacking: The metrics that could not be computed, each with the reason.
        intervals: By split and key, a score's 95% bootstrap interval.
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
    main_score: str = ""
    reported_split: str = ""
    scores: dict[str, Scores] = {}
    signatures: dict[str, str] = {}
    controls: dict[str, Controls] = {}
    metrics: list[MetricRecord] = []
    lacking: dict[str, str] = {}
    intervals: dict[str, dict[str, tuple[float, float]]] = {}
    outputs: dict[str, Outputs]
    conventions: dict[str, ConventionRecord] = {}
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

    def control_score(self, split: str) -> float:
        """The constant's main score. Where runs' controls differ, the strongest counts."""
        controls = self.controls.get(split)
        return controls.constant[self.main_score] if controls else 0.0

    @property
    def system(self) -> bytes:
        """What results have in common that differ only in their seeds."""
        data = (self.dataset.fingerprint, self.dataset.split)
        weights = sorted(self.weights.values())
        return msgspec.json.encode((self.definition, weights, data, self.precision, self.trial))

    @property
    def system_label(self) -> str:
        """The label without the seed."""
        variations = self.label.removeprefix(self.run)[2:-1].split("; ")
        kept = [one for one in variations if not re.fullmatch(r"((split )?seed \d+)?", one)]
        return f"{self.run} ({'; '.join(kept)})" if kept else self.run

    @property
    def sampled(self) -> list[str]:
        """The metrics that cover only a sample of some split."""
        sizes = self.dataset.sizes
        return [
            metric.name
            for metric in self.metrics
            if not metric.mean and any(size < sizes[at] for at, size in metric.images.items())
        ]

    def title(self, key: str) -> str:
        """What a table calls one of its scores."""
        titles = (metric.titles[key] for metric in self.metrics if key in metric.titles)
        return next(titles, SCORE_TITLES.get(key, key))


class Result(msgspec.Struct):
    """A finished run."""

    folder: Path
    record: Record

    @property
    def files(self) -> RunFiles:
        return RunFiles(self.folder)

    def to_frame(self) -> pd.DataFrame:
        """A row for each split, and a column for each score and control, on a 0-1 scale."""
        import pandas as pd

        from evaluator.results.overview import by_split

        return pd.DataFrame.from_dict(by_split(self.record), orient="index").rename_axis("split")

    def _repr_html_(self) -> str:
        from evaluator.results.overview import as_html

        return as_html(self.record)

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
            raise self.damage(damaged)

    def has(self, path: Path) -> bool:
        """Whether the run wrote this file, even if it has gone since."""
        return path.exists() or path.relative_to(self.folder).as_posix() in self.record.files

    def require_unchanged(self, path: Path) -> None:
        name = path.relative_to(self.folder).as_posix()
        stored = self.record.files.get(name)
        if not path.is_file() or (stored and checksum(path) != stored.checksum):
            raise self.damage([name])

    def damage(self, names: Sequence[str]) -> InputError:
        return InputError(
            f"{self.folder} is damaged: {first_few(names)} went missing or changed after the run. "
            "Repeat the run to write it again."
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
