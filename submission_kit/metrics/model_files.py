"""Finding and reading a metric's model: its config, its tokenizer and its weights."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.store import model_folder
from submission_kit.store.cache import content_key
from submission_kit.store.weights import HubFile, LocalFile, PretrainedModel, resolve

CHECKPOINTS = ("*.ckpt", "*.pth")


@dataclass(frozen=True)
class ModelFiles:
    """Where a model's files are, and a digest of all of them."""

    config: Path
    tokenizer_folder: Path
    weights: tuple[Path, ...]
    digest: str


@dataclass(frozen=True)
class OfficialModel:
    """The model that defines a metric.

    Attributes:
        repository: Its name on the Hugging Face hub.
        checkpoint: The file of weights, if it is published without config and tokenizer.
        base: The model that supplies those two in that case.
    """

    repository: str
    checkpoint: str | None = None
    base: str = ""

    @property
    def source(self) -> HubFile | PretrainedModel:
        if self.checkpoint:
            return HubFile(self.repository, "main", self.checkpoint)
        return PretrainedModel(self.repository)

    def is_placed_by_hand(self) -> bool:
        """Whether a user has put files in its place, which may or may not be the published ones."""
        return self.source.place.exists()

    def find(self, stand_in: str | None) -> ModelFiles:
        """Its files, or those of a hub name, folder or checkpoint that stands in for it."""
        if stand_in is None:
            source = self.source
            return self._checkpoint(source) if isinstance(source, HubFile) else _whole(source)
        path = Path(stand_in).expanduser().absolute()
        found = [path] if path.is_file() else model_folder.matching(path, CHECKPOINTS)
        if not (self.checkpoint and found):
            return _whole(PretrainedModel(stand_in))
        if len(found) > 1:
            raise InputError(f"{path} holds several checkpoints. Give the file that you mean.")
        return self._checkpoint(LocalFile(found[0]))

    def _checkpoint(self, source: HubFile | LocalFile) -> ModelFiles:
        weights = resolve(source)
        beside = weights.path.parent
        if isinstance(source, LocalFile) and (beside / "config.json").is_file():
            inputs = model_folder.matching(beside, model_folder.INPUT_FILES)
            parts = [resolve(LocalFile(path)) for path in (beside / "config.json", *inputs)]
        else:
            names = ("config.json", "tokenizer.json")
            parts = [resolve(HubFile(self.base, "main", name)) for name in names]
        digest = content_key([part.digest for part in (weights, *parts)])
        return ModelFiles(parts[0].path, parts[-1].path.parent, (weights.path,), digest)


def _whole(model: PretrainedModel) -> ModelFiles:
    found = resolve(model)
    weights = tuple(model_folder.weight_files(found.path))
    return ModelFiles(found.path / "config.json", found.path, weights, found.digest)
