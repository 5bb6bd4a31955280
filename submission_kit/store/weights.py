"""Pretrained weights: each has one declared source, and nothing stands in for it unasked."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.progress import note
from submission_kit.store.cache import content_key, file_digest, section
from submission_kit.store.file_memo import FileMemo

RETRY_SECONDS = 3600


class UnreachableWeights(InputError):
    """A declared file is neither on this machine nor to be downloaded."""


def weights_folder() -> Path:
    """Keras's own folder, so that what Keras has downloaded is used as it is."""
    return Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser() / "models"


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    file: str = "model.safetensors"

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.file}"

    @property
    def place(self) -> Path:
        return weights_folder() / self.repository / self.file

    def present(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        if self.place.is_file():
            return self.place
        cached = try_to_load_from_cache(self.repository, self.file, revision=self.revision)
        return Path(cached) if isinstance(cached, str) else None

    def download(self) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.repository, self.file, revision=self.revision))


@dataclass(frozen=True)
class KerasFile:
    address: str
    md5: str
    # Keras saves a few files under another name than their address has.
    saved_as: str | None = None

    @property
    def place(self) -> Path:
        return weights_folder() / (self.saved_as or self.address.rpartition("/")[2])

    def present(self) -> Path | None:
        return self.place if self.place.is_file() else None

    def download(self) -> Path:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        pooch.retrieve(self.address, f"md5:{self.md5}", self.place.name, self.place.parent)
        return self.place


@dataclass(frozen=True)
class LocalFile:
    path: Path


Source = HubFile | KerasFile | LocalFile


@dataclass(frozen=True)
class Weights:
    path: Path
    origin: str
    digest: str
    # The file in a declared source's place is not the published one.
    substituted: bool = False


def resolve(source: Source, *, retry: bool = True) -> Weights:
    """Find or fetch a file. Without `retry`, a download that has just failed is not tried again."""
    if isinstance(source, LocalFile):
        if not source.path.is_file():
            raise InputError(f"{source.path}: no such weights file.")
        return Weights(source.path, str(source.path), _digest(source.path))
    path = source.present() or _download(source, retry)
    if isinstance(source, KerasFile) and _digest(path, "md5") != source.md5:
        return Weights(path, str(path), _digest(path), substituted=True)
    return Weights(path, source.address, _digest(path))


def _download(source: HubFile | KerasFile, retry: bool) -> Path:
    failure = section("files") / f"{content_key(source.address)}.failed"
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in {"1", "ON", "YES", "TRUE"}:
        cause = "HF_HUB_OFFLINE is set"
    elif not retry and failure.exists() and time.time() - failure.stat().st_mtime < RETRY_SECONDS:
        cause = "it failed within the last hour"
    else:
        note(f"Downloading {source.address}")
        try:
            return source.download()
        except Exception as error:  # Each HTTP library has error types of its own.
            cause = type(error).__name__
        failure.parent.mkdir(parents=True, exist_ok=True)
        failure.touch()
    raise UnreachableWeights(
        f"cannot download {source.address} ({cause}). "
        f"Fetch it elsewhere and save it as {source.place.name} in {source.place.parent}"
    )


def _digest(path: Path, algorithm: str = "sha256") -> str:
    memo = FileMemo(("weights", algorithm), lambda file: file_digest(file, algorithm), "Hashing")
    return memo.look_up([path.absolute()])[path.absolute()]
