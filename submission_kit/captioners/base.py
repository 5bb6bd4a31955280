"""The protocol between the pipeline and a method."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

import msgspec

from evaluator.files import atomic_path
from evaluator.scoring import score
from submission_kit.datasets.dataset import Study, Views
from submission_kit.networks import devices
from submission_kit.store.cache import content_key, section
from submission_kit.store.folders import copy_contents, ensure_entry, is_intact, remove_leftovers
from submission_kit.store.weights import Source, Weights
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Rate = Annotated[float, msgspec.Meta(gt=0)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A definition's `[settings]` table. It also tells what the run needs, before work starts."""

    def parents(self) -> tuple[str, ...]:
        """The runs that this one is built from."""
        return ()

    def features(self) -> tuple[FeatureSpec, ...]:
        """The cached features that it reads."""
        return ()

    def sources(self) -> tuple[Source, ...]:
        """The pretrained files that it needs."""
        return tuple(spec.source for spec in self.features())

    def sees_images(self) -> bool:
        return bool(self.features())

    def needs_concepts(self) -> bool:
        return False

    def recipe(self) -> dict[str, Any]:
        """The settings that decide what `fit` learns."""
        return msgspec.structs.asdict(self)

    def without(self, runs: Collection[str]) -> Self | None:
        """These settings with some parents gone, or None if the method cannot do without them."""
        return None


@dataclass(frozen=True)
class Labelled:
    """Train on `train` and choose on `dev`. `val` may only serve the final predictions.

    `key` names their content, and the seed, precision and metric that they are learned under.
    """

    train: Sequence[Study]
    dev: Sequence[Study]
    val: Sequence[Study]
    key: str = ""

    @property
    def everything(self) -> list[Study]:
        return [*self.train, *self.dev, *self.val]


@dataclass(frozen=True)
class Context:
    """What all captioners of a run share. In a trial `weights` is empty."""

    bank: FeatureBank
    weights: Mapping[Source, Weights]
    seed: int
    precision: str
    trial: bool
    metric: str
    text: str | None
    # Work that several captioners of one run need, kept by whichever does it first.
    shared: dict[Hashable, Any] = field(default_factory=dict)


class Neighbour(msgspec.Struct, frozen=True):
    id: str
    similarity: float


class Prediction(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str
    confidence: float | None = None
    neighbours: tuple[Neighbour, ...] = ()
    fallback: bool = False


SettingsType = TypeVar("SettingsType", bound=Settings)
Stored = TypeVar("Stored")


class Captioner(ABC, Generic[SettingsType]):
    """`fit` writes all that it learns to `folder`, and `predict` reads from there alone.

    A finished run therefore captions new images by the very code that made its results.
    """

    settings_type: ClassVar[type[Settings]]
    # Whether other runs should get `folder` from the cache. It must then hold no ids.
    cached: ClassVar[bool] = False
    # False marks the output of every run built on this one as tuned to the metric.
    readable: ClassVar[bool] = True
    # "concepts" makes a run write, score and package concepts in place of captions.
    task: ClassVar[str] = "captions"

    def __init__(
        self,
        settings: SettingsType,
        context: Context,
        folder: Path,
        parents: Mapping[str, "Captioner"],
    ) -> None:
        self.settings = settings
        self.context = context
        self.folder = folder
        self.parents = parents

    @abstractmethod
    def fit(self, data: Labelled) -> None:
        """Learn from `data`. After a kill, `folder` holds what the last attempt left."""

    @abstractmethod
    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        """Caption each study. Only if `final` may captions from outside `train` be returned."""

    def fit_once(self, data: Labelled) -> None:
        """Fit, unless the cache holds what that would leave in `folder`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.cached and not self.context.trial:
            weights = [self.context.weights[source].digest for source in self.settings.sources()]
            key = content_key(data.key, self.settings.recipe(), weights)
            entry = section("models") / f"{type(self).__name__}-{key}"
            if devices.all_agree(is_intact(entry)):
                copy_contents(entry, self.folder)
            else:
                self.fit(data)
                ensure_entry(entry, partial(copy_contents, self.folder))
        else:
            self.fit(data)
        remove_leftovers(self.folder)

    def score(
        self, predictions: Sequence[Prediction], studies: Sequence[Study], text: str | None
    ) -> float:
        """The data set's main score, under the convention `text`."""
        predicted = by_row(prediction.text for prediction in predictions)
        references = by_row(captions_of(studies))
        return score(predicted, references, self.context.metric, text, meteor=False).main

    def measure(self, studies: Sequence[Study]) -> dict[str, float]:
        """Scores that need the model itself. It is called once every prediction is made."""
        return {}

    def save(self, name: str, value: object) -> None:
        """Keep a value as JSON. One named `history`, a row per epoch, is plotted in reports."""
        with atomic_path(self.folder / f"{name}.json") as temporary:
            temporary.write_bytes(msgspec.json.encode(value))

    def load(self, name: str, kind: type[Stored]) -> Stored:
        return msgspec.json.decode((self.folder / f"{name}.json").read_bytes(), type=kind)


def by_row(texts: Iterable[str]) -> dict[str, str]:
    """Texts under the ids that the scorer asks for."""
    return {str(row): text for row, text in enumerate(texts)}


def captions_of(studies: Sequence[Study]) -> list[str]:
    return [study.caption or "" for study in studies]


def views_of(studies: Sequence[Study]) -> list[Views]:
    return [study.images for study in studies]
