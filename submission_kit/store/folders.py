"""Cache entries that are whole folders: exported encoders, trained models, the demo."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec
from filelock import FileLock

from submission_kit.store.cache import file_digest

MANIFEST = "checksums.json"
CHECKPOINT_SUFFIX = ".checkpoint.safetensors"
# What a model's folder holds only while it is being made: checkpoints, and half-written files.
LEFTOVERS = (f"*{CHECKPOINT_SUFFIX}", ".*")


def is_intact(entry: Path) -> bool:
    try:
        listed = msgspec.json.decode((entry / MANIFEST).read_bytes(), type=dict[str, str])
        return all(file_digest(entry / name) == digest for name, digest in listed.items())
    except (OSError, ValueError, msgspec.DecodeError):
        return False


def ensure_entry(entry: Path, fill: Callable[[Path], object]) -> Path:
    """Return `entry`, having `fill` write it first if it is missing or damaged."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_name(f"{entry.name}.lock")):
        if is_intact(entry):
            return entry
        with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
            draft = Path(scratch) / "entry"
            draft.mkdir()
            fill(draft)
            files = sorted(path for path in draft.rglob("*") if path.is_file())
            listed = {path.relative_to(draft).as_posix(): file_digest(path) for path in files}
            (draft / MANIFEST).write_bytes(msgspec.json.encode(listed))
            shutil.rmtree(entry, ignore_errors=True)
            draft.rename(entry)
    return entry


def copy_contents(source: Path, target: Path) -> None:
    ignored = shutil.ignore_patterns(MANIFEST, *LEFTOVERS)
    shutil.copytree(source, target, dirs_exist_ok=True, ignore=ignored)


def remove_leftovers(folder: Path) -> None:
    for path in {path for pattern in LEFTOVERS for path in folder.glob(pattern)}:
        path.unlink()
