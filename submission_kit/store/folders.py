"""Cache entries that are whole folders: exported encoders, trained models, the demo."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from filelock import FileLock

from submission_kit.progress import note
from submission_kit.store.cache import file_digest
from submission_kit.store.ownership import MANIFEST, delete, own_files_of_entry, read_manifest

CHECKPOINT_SUFFIX = ".checkpoint.safetensors"
# What a model's folder holds only while it is being made: checkpoints, and half-written files.
LEFTOVERS = (f"*{CHECKPOINT_SUFFIX}", ".*")


def is_intact(entry: Path) -> bool:
    listed = read_manifest(entry)
    try:
        return listed is not None and all(
            file_digest(entry / name) == digest for name, digest in listed.items()
        )
    except OSError:
        return False


def ensure_entry(entry: Path, fill: Callable[[Path], object], *, replace: bool = False) -> Path:
    """Return `entry`, having `fill` write it first if it is missing or damaged, or to `replace` it.

    `entry` should end in a content key, or clearing the cache will not know it for the kit's.
    """
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_name(f"{entry.name}.lock")):
        if not replace and is_intact(entry):
            return entry
        with tempfile.TemporaryDirectory(".draft", f".{entry.name}.", entry.parent) as scratch:
            draft = Path(scratch) / "entry"
            draft.mkdir()
            fill(draft)
            files = sorted(path for path in draft.rglob("*") if path.is_file())
            listed = {path.relative_to(draft).as_posix(): file_digest(path) for path in files}
            (draft / MANIFEST).write_bytes(msgspec.json.encode(listed))
            _vacate(entry)
            draft.rename(entry)
    return entry


def _vacate(entry: Path) -> None:
    """Delete the kit's files in `entry`, and move aside any that were added or changed."""
    delete(own_files_of_entry(entry), within=entry.parent)
    if entry.exists() or entry.is_symlink():
        kept = entry.rename(entry.with_name(f"{entry.name}.{time.time_ns()}.kept"))
        note(f"The cache held damaged or foreign files. They are now in {kept}")


def copy_contents(source: Path, target: Path) -> None:
    ignored = shutil.ignore_patterns(MANIFEST, *LEFTOVERS)
    shutil.copytree(source, target, dirs_exist_ok=True, ignore=ignored)


def remove_leftovers(folder: Path) -> None:
    for path in {path for pattern in LEFTOVERS for path in folder.glob(pattern)}:
        path.unlink()
