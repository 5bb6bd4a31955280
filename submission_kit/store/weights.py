"""Pretrained weights: each has one declared source, and nothing stands in for it unasked."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.store import model_folder
from submission_kit.store.cache import content_key, file_digest
from submission_kit.store.downloading import UnreachableWeights as UnreachableWeights
from submission_kit.store.downloading import downloaded
from submission_kit.store.file_memo import FileMemo

HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w.-]+)?")


def weights_folder() -> Path:
    """Keras's own folder, so that what Keras has downloaded is used as it is."""
    return Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser() / "models"


@dataclass(frozen=True)
class HubFile:
    """One file on the Hugging Face hub. With `sha256`, a copy fetched by hand is recognised."""

    repository: str
    revision: str
    file: str = "model.safetensors"
    sha256: str | None = None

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

    def is_published(self, path: Path) -> bool:
        if self.sha256:
            return _digest(path) == self.sha256
        return path != self.place and _fits_its_blob(path)


@dataclass(frozen=True)
class KerasFile:
    """One file of `keras.applications`."""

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

    def is_published(self, path: Path) -> bool:
        return _digest(path, "md5") == self.md5


@dataclass(frozen=True)
class LocalFile:
    """A file that the user named, or that the run has trained."""

    path: Path


@dataclass(frozen=True)
class PretrainedModel:
    """A whole model: its config, its tokenizer or image processor, and its weights.

    `name` is a folder, or else a hub name, which may end in `@revision`. The revision that the
    hub's cache holds is used without asking for a newer one.
    """

    name: str

    @property
    def repository(self) -> str:
        return self.name.partition("@")[0]

    @property
    def revision(self) -> str:
        return self.name.partition("@")[2] or "main"

    @property
    def place(self) -> Path:
        return weights_folder() / self.repository

    def present(self) -> Path | None:
        if (local := Path(self.name).expanduser()).is_dir():
            return local.absolute()
        if not HUB_NAME.fullmatch(self.name):
            return None
        by_hand = model_folder.matching(self.place, model_folder.CONFIG_FILES)
        return self.place if by_hand else self._cached()

    def folder(self, *, retry: bool = True) -> Path:
        """Where the files are. They are downloaded if need be."""
        if folder := self.present():
            return folder
        if not HUB_NAME.fullmatch(self.name) or Path(self.name).is_file():
            raise InputError(f"{self.name} is neither a folder nor the name of a model on the hub.")
        remedy = f"Check the name, or fetch its files elsewhere and save them in {self.place}"
        address = f"https://huggingface.co/{self.repository}/tree/{self.revision}"
        return downloaded(address, self._download, remedy, retry=retry)

    def _cached(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        for name in model_folder.CONFIG_FILES:
            config = try_to_load_from_cache(self.repository, name, revision=self.revision)
            if isinstance(config, str) and _is_complete(Path(config).parent):
                return Path(config).parent
        return None

    def _download(self) -> Path:
        from huggingface_hub import list_repo_files, snapshot_download

        # Many repositories hold their weights in several formats, of which one is enough.
        offered = list_repo_files(self.repository, revision=self.revision)
        formats = [files for name, files in model_folder.WEIGHT_FORMATS.items() if name in offered]
        wanted = [*model_folder.CONFIG_FILES, *model_folder.INPUT_FILES, *formats[:1]]
        return Path(
            snapshot_download(
                self.repository,
                revision=self.revision,
                allow_patterns=wanted,
                ignore_patterns="*/*",
            )
        )


Source = HubFile | KerasFile | LocalFile | PretrainedModel


@dataclass(frozen=True)
class Weights:
    """A source that has been found. For a whole model, `path` is its folder."""

    path: Path
    origin: str
    digest: str
    # What lies in a declared source's place is not known to be what was published.
    substituted: bool = False


def is_present(source: Source) -> bool:
    """Whether a source is on this machine. Nothing is downloaded or read."""
    return source.path.is_file() if isinstance(source, LocalFile) else bool(source.present())


def resolve(source: Source, *, retry: bool = True) -> Weights:
    """Find or fetch a source. Without `retry`, a download that has just failed is left alone."""
    if isinstance(source, PretrainedModel):
        return _resolve_model(source, retry)
    if isinstance(source, LocalFile):
        if not source.path.is_file():
            raise InputError(f"{source.path}: no such file.")
        return Weights(source.path, str(source.path), _digest(source.path))
    remedy = f"Fetch it elsewhere and save it as {source.place.name} in {source.place.parent}"
    path = source.present() or downloaded(source.address, source.download, remedy, retry=retry)
    if source.is_published(path):
        return Weights(path, source.address, _digest(path))
    return Weights(path, str(path), _digest(path), substituted=True)


def _resolve_model(model: PretrainedModel, retry: bool) -> Weights:
    folder = model.folder(retry=retry)
    files = model_folder.model_files(folder)
    digest = content_key({path.name: digest for path, digest in _digests(files).items()})
    if Path(model.name).expanduser().is_dir():
        return Weights(folder, str(folder), digest)
    if folder == model.place or not all(map(_fits_its_blob, model_folder.weight_files(folder))):
        return Weights(folder, str(folder), digest, substituted=True)
    # The hub's cache names a folder after its commit.
    return Weights(folder, f"https://huggingface.co/{model.repository}/tree/{folder.name}", digest)


def _is_complete(folder: Path) -> bool:
    """False after a broken download, or if another program fetched only some of the files."""
    try:
        model_folder.weight_files(folder)
    except InputError:
        return False
    return bool(model_folder.matching(folder, model_folder.INPUT_FILES))


def _fits_its_blob(path: Path) -> bool:
    """Whether a file in the hub's cache is intact. Its blob is named by the published SHA-256."""
    blob = path.resolve().name
    return not re.fullmatch("[0-9a-f]{64}", blob) or blob == _digest(path)


def _digests(paths: Sequence[Path], algorithm: str = "sha256") -> dict[Path, str]:
    memo = FileMemo(("weights", algorithm), lambda file: file_digest(file, algorithm), "Hashing")
    return memo.look_up([path.absolute() for path in paths])


def _digest(path: Path, algorithm: str = "sha256") -> str:
    return _digests([path], algorithm)[path.absolute()]
