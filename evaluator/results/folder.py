"""The layout of a run folder. No other module spells a path inside one."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evaluator.editions import EDITIONS

RECORD, LOCK = "result.json", ".submission-kit.lock"
SPLITS = ("train", "dev", "val", "test")
SUBMISSIONS = tuple(sorted({edition.file_name for edition in EDITIONS.values()}))


@dataclass(frozen=True)
class RunFiles:
    """Where each file of a run stands."""

    path: Path

    @property
    def record(self) -> Path:
        return self.path / RECORD

    def predictions(self, split: str) -> Path:
        return self.path / f"{split}.tsv"

    def references(self, split: str) -> Path:
        """Absent where the labels are withheld, as a campaign's test labels are."""
        return self.path / "references" / f"{split}.tsv"

    def manual_references(self, split: str) -> Path:
        """The concepts that the organisers assigned by hand, where the data set has them."""
        return self.path / "references" / "manual" / f"{split}.tsv"

    @property
    def control_model(self) -> Path:
        return self.path / "controls" / "constant"

    def constant(self, split: str) -> Path:
        """The predictions of the control, which sees no image."""
        return self.control_model / f"{split}.tsv"

    def details(self, split: str) -> Path:
        """Each id's whole prediction, with confidence and neighbours, in the data set's order."""
        return self.path / "details" / f"{split}.json"

    @property
    def images(self) -> Path:
        """Each id's image files, relative to the data set's folder."""
        return self.path / "details" / "images.json"

    @property
    def shared(self) -> Path:
        """For each split, the ids whose case or very image the run could learn from."""
        return self.path / "details" / "shared.json"

    @property
    def cases(self) -> Path:
        """The number of each held-out id's case. Absent if the data set names no cases."""
        return self.path / "details" / "cases.json"

    @property
    def concept_names(self) -> Path:
        return self.path / "details" / "concept-names.json"

    @property
    def scores(self) -> Path:
        return self.path / "scores"

    @property
    def models(self) -> Path:
        return self.path / "model"

    def model(self, step: str) -> Path:
        return self.models / step

    def history(self, step: str) -> Path:
        return self.model(step) / "history.json"

    def code(self, step: str) -> Path:
        """The copy of a user's own method file."""
        return self.path / "code" / f"{step}.py"

    def draft(self, key: str, worker: int = 0) -> Path:
        """Where work and checkpoints go, so that a kill harms no result and a rerun finds them."""
        return self.path / f"unfinished-{key[:12]}{f'-worker-{worker}' if worker else ''}"

    def refitted(self, model: str) -> Path:
        """Marks, in a draft, a model that this run has fitted itself."""
        return self.path / f".fitted-{model}"

    @property
    def incoming(self) -> Path:
        """A whole new result while it replaces the old. If it has a record, it is the result."""
        return self.path / "unfinished-move"

    @property
    def lock(self) -> Path:
        return self.path / LOCK

    def walk(self) -> Iterator[str]:
        """Every file in the folder, as a record names it, apart from hidden ones at its top."""
        files = (path for path in sorted(self.path.rglob("*")) if path.is_file())
        names = (path.relative_to(self.path).as_posix() for path in files)
        return (name for name in names if not name.startswith("."))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
