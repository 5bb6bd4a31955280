"""Moving a finished draft into its run folder.

The kit deletes or replaces only what a record proves that it wrote. At every moment the folder
opens as the old result or as the new one.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from evaluator.errors import InputError
from evaluator.results.folder import SPLITS, SUBMISSIONS, RunFiles, checksum
from evaluator.results.record import FileRecord, Record, read_record, write_record
from submission_kit.pipeline.folders import stored_result
from submission_kit.progress import note

STORED_SCORES = re.compile(r"[0-9a-f]{24}\.json")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other processes out of `folder`, and the kit out of a folder that is not its own."""
    files = RunFiles(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for --out.")
    if stored_result(folder) is None:
        wanted = [*map(files.predictions, SPLITS[1:]), *(folder / name for name in SUBMISSIONS)]
        _refuse_foreign([*wanted, files.models, files.references("train").parent], folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(files.lock)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        note(f"Waiting for another run in {folder}")
        lock.acquire()
    try:
        _finish_move(files)
        yield
    finally:
        lock.release()


def publish(draft: RunFiles, record: Record, files: RunFiles) -> None:
    """Seal `draft` with its record, and put it in the place of whatever result `files` has."""
    own = _own_files(files)
    names = [name for name in draft.walk() if draft.path / name != draft.record]
    _refuse_foreign(
        [files.path / name for name in names if files.path / name not in own], files.path
    )
    sealed = [name for name in names if not (draft.path / name).is_relative_to(draft.scores)]
    record.files = {name: file_record(draft.path / name) for name in sealed}
    write_record(draft.record, record)
    draft.path.rename(files.incoming)  # From here on, readers get the new result.
    _finish_move(files)


def keep_scores(files: RunFiles, draft: RunFiles) -> None:
    """Carry stored scores over to a draft. Each counts only for the predictions that it scored."""
    for path in _stored_scores(files):
        draft.scores.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, draft.scores / path.name)


def file_record(path: Path) -> FileRecord:
    return FileRecord(path.stat().st_size, checksum(path))


def _finish_move(files: RunFiles) -> None:
    """It can be repeated after a kill: the incoming result stays whole until it is in place."""
    incoming = RunFiles(files.incoming)
    if incoming.record.exists():
        for path in _own_files(files):
            path.unlink(missing_ok=True)
            _remove_empty_parents(path, files.path)
        for name in incoming.walk():
            if incoming.path / name != incoming.record:
                _link(incoming.path / name, files.path / name)
        incoming.record.replace(files.record)
    shutil.rmtree(incoming.path, ignore_errors=True)


def _own_files(files: RunFiles) -> set[Path]:
    """The files of the result that stands in the folder, other than its record."""
    if not files.record.exists():
        return set()
    record = read_record(files.record)
    listed = {files.path / name for name in record.files} or _files_of_format_1(files, record)
    listed.update(_stored_scores(files))
    # A record from elsewhere could name any path, and a link could lead anywhere.
    inside = files.path.resolve()
    return {p for p in listed if p.is_file() and p.parent.resolve().is_relative_to(inside)}


def _stored_scores(files: RunFiles) -> list[Path]:
    return [path for path in files.scores.glob("*") if STORED_SCORES.fullmatch(path.name)]


def _files_of_format_1(files: RunFiles, record: Record) -> set[Path]:
    kinds = (files.predictions, files.references, files.constant, files.details)
    listed = {path_of(split) for path_of in kinds for split in SPLITS} | {files.images}
    listed.update(files.path / name for name in SUBMISSIONS)
    for folder in (files.control_model, *map(files.model, record.definition)):
        listed.update(folder.rglob("*"))
    return listed


def _refuse_foreign(paths: list[Path], folder: Path) -> None:
    if foreign := [path for path in paths if path.exists() or path.is_symlink()]:
        raise InputError(
            f"{foreign[0]} was not written by the kit, so {folder} is not a run folder that it "
            "may fill. Move that away, or choose another --out."
        )


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # Some file systems have no links.
        shutil.copyfile(source, target)


def _remove_empty_parents(path: Path, top: Path) -> None:
    with suppress(OSError):
        for parent in path.relative_to(top).parents[:-1]:
            (top / parent).rmdir()
