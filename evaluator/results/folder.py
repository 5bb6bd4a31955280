"""The little that a comparison needs to know about a finished run's folder."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import read_json

RECORD = "result.json"


@dataclass(frozen=True)
class RunFolder:
    path: Path
    label: str
    fingerprint: str
    metric: str
    text: str | None
    reported_split: str | None
    readable: bool

    def predictions(self, split: str) -> Path:
        return self.path / f"{split}.tsv"

    def references(self, split: str) -> Path:
        return self.path / "references" / f"{split}.tsv"

    def constant(self, split: str) -> Path:
        return self.path / "controls" / "constant" / f"{split}.tsv"


def read_run_folder(path: Path) -> RunFolder:
    if not (path / RECORD).exists():
        raise InputError(f"{path} has no {RECORD}. Name a finished run, or a file of predictions.")
    match read_json(path / RECORD):
        case {"trial": True}:
            raise InputError(
                f"{path} is a trial, whose scores mean nothing. Run it without --trial."
            )
        case {
            "label": str(label),
            "dataset": {"fingerprint": fingerprint},
            "metric": str(metric),
            "text": str() | None as text,
            "reported_split": str() | None as split,
            **rest,
        }:
            readable = rest.get("readable") is not False
            return RunFolder(path, label, str(fingerprint), metric, text, split, readable)
    raise InputError(f"{path / RECORD} is not a run's record. Run it again to write a new one.")
