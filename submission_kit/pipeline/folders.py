"""Run folders. A finished result is replaced by a different one only on demand."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from evaluator.editions import EDITIONS
from evaluator.errors import InputError
from evaluator.results.record import RECORD_FILE, Result, read_result
from submission_kit.pipeline.planning import Plan
from submission_kit.progress import note

RESULTS_FOLDER = Path("out")
LOCK_FILE = ".lock"
OWN_NAMES = (
    *(RECORD_FILE, "dev.tsv", "val.tsv", "test.tsv"),
    *sorted({edition.file_name for edition in EDITIONS.values()}),
    *("references", "controls", "details", "model"),
)


def stored_result(folder: Path) -> Result | None:
    return read_result(folder) if (folder / RECORD_FILE).exists() else None


def is_complete(result: Result) -> bool:
    """Whether the predictions and the submission that the record speaks of are still there."""
    names = [*(f"{split}.tsv" for split in result.record.outputs), result.record.upload or "model"]
    return all((result.folder / name).exists() for name in names)


def default_folder(plan: Plan, force: bool = False) -> Path:
    """The folder of the run's name, or one beside it if other data or weights have taken that."""
    plain = RESULTS_FOLDER / plan.dataset.name / plan.folder_name
    beside = plain.with_name(f"{plain.name}-{plan.key[:8]}")
    if beside.exists():
        return beside
    stored = None if force else stored_result(plain)
    return beside if stored and stored.record.key != plan.key else plain


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other processes out of `folder`, and the kit out of a folder that is not its own."""
    if not (folder / LOCK_FILE).exists() and not (folder / RECORD_FILE).exists():
        foreign = [name for name in OWN_NAMES if (folder / name).exists()]
        if foreign and not any(folder.glob("unfinished-*")):
            raise InputError(
                f"{folder} is not a run folder, and its {foreign[0]} would be overwritten. "
                "Choose another --out."
            )
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        note(f"Waiting for another run in {folder}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def draft_folder(folder: Path, plan: Plan, worker: int = 0) -> Path:
    """Where work and checkpoints go, so that a kill harms no result and a rerun finds them."""
    return folder / f"unfinished-{plan.key[:12]}{f'-worker-{worker}' if worker else ''}"


def publish(draft: Path, folder: Path) -> None:
    """Move a finished draft into place. The record goes last: it is what marks a result."""
    for name in OWN_NAMES:
        if (folder / name).is_dir():
            shutil.rmtree(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)
    for path in sorted(draft.iterdir(), key=lambda path: path.name == RECORD_FILE):
        path.replace(folder / path.name)
    draft.rmdir()
