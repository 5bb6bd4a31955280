"""Where the cache is, how its entries are named, and what it holds."""

import hashlib
import os
import shutil
from pathlib import Path

import msgspec
import platformdirs

from evaluator.errors import InputError

SECTIONS = {
    "features": "features of each image",
    "encoders": "encoders exported to OpenVINO",
    "models": "trained models",
    "texts": "embeddings and scores of texts",
    "files": "fingerprints of files",
    "demo": "the synthetic data sets",
}


def cache_root() -> Path:
    chosen = os.environ.get("SUBMISSION_KIT_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("submission-kit")


def section(name: str) -> Path:
    return cache_root() / name


def content_key(*parts: object) -> str:
    """Name a value by everything that can change it."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:32]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def free_space(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    return shutil.disk_usage(folder).free


def require_space(folder: Path, needed: int, purpose: str) -> None:
    if needed > (free := free_space(folder)):
        raise InputError(
            f"{purpose} need {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free. "
            "Free some space, or point SUBMISSION_KIT_CACHE at a larger disk."
        )


def section_size(name: str) -> int:
    return sum(path.stat().st_size for path in section(name).rglob("*") if path.is_file())
