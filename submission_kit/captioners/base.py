"""The protocol between the pipeline and a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import msgspec

from evaluator.files import atomic_path
from evaluator.metrics.base import Metric
from evaluator.user_code import code_digest, load_class
from submission_kit.datasets.dataset import Study, Views
from submission_kit.store import keys
from submission_kit.store.weights import Source, Weights
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Rate = Annotated[float, msgspec.Meta(gt=0)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A definition's `[settings]` table. It also tells what the run needs, before work starts.

    `show` explains each setting from the `Attributes:` sections of a subclass's docstrings.
    """

    # Settings that `fit` does not read, such as a beam's size. Changing one retrains nothing.
    prediction_only: ClassVar[tuple[str, ...]] = ()
    # Settings that may name a file or folder, which is then relative to the definition.
    paths: ClassVar[tuple[str, ...]] = ("weights", "checkpoint", "encoder", "encoders")
    # The values that make a trial quick.
    toy_sizes: ClassVar[Mapping[str, Any]] = {}
    # Settings that stored definitions may still hold, each with why it no longer has an effect.
    retired: ClassVar[Mapping[str, str]] = {}

    def parents(self) -> tuple[str, ...]:
        """The runs that this one is built from."""
        return ()

    def concept_parents(self) -> tuple[str, ...]:
        """Those of a caption method's `parents` that detect concepts."""
        return ()

    def features(self) -> tuple[FeatureSpec, ...]:
        """The cached features that it reads."""
        return ()

    def sources(self) -> tuple[Source, ...]:
        """The pretrained files, and any other files, that it needs."""
        return tuple(spec.source for spec in self.features())

    def sources_to_predict(self) -> tuple[Source, ...]:
        """Those of `sources` that a finished run still needs."""
        return self.sources()

    def user_metrics(self) -> tuple[str, ...]:
        """The metrics that these settings name as `mine.py:Class`, whose code the method runs."""
        return ()

    def sees_images(self) -> bool:
        return bool(self.features())

    def needs_concepts(self) -> bool:
        return False

    def without(self, runs: Collection[str]) -> Self | None:
        """These settings with some parents gone, or None if the method cannot do without them."""
        return None

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults. A new setting thus changes no key."""
        values = ((about, getattr(self, about.name)) for about in msgspec.structs.fields(self))
        return {about.name: value for about, value in values if value != about.default}


@dataclass(frozen=True)
class Labelled:
    """The studies to learn from: train on `train`, and choose on `dev`.

    Attributes:
        val: These may only serve the final predictions, as in a refit on `everything`.
        key: Names their content, and the seed, precision and metric that they are learned under.
        final: False if no final predictions will be asked for, so that a refit can be skipped.
    """

    train: Sequence[Study]
    dev: Sequence[Study]
    val: Sequence[Study]
    key: str = ""
    final: bool = True

    @property
    def everything(self) -> list[Study]:
        return [*self.train, *self.dev, *self.val]


@dataclass(frozen=True)
class Limits:
    """Bounds on every training of a run. `eager` skips compiling, which few steps do not repay."""

    epochs: int | None = None
    steps_per_epoch: int | None = None
    eager: bool = False


def fit_here(captioner: Captioner, data: Labelled) -> None:
    """Fit without the model cache."""
    captioner.folder.mkdir(parents=True, exist_ok=True)
    captioner.fit(data)


@dataclass(frozen=True, kw_only=True)
class Context:
    """What all captioners of a run share.

    Attributes:
        weights: The resolved sources. One that is absent, as in a trial, means random weights.
        seed: Starts the weights and every other random choice of a method.
        selection: The cheap metric by which a method makes its choices on dev.
        edition: The ImageCLEF year that the data set is for.
        ids: The id of the study that each image belongs to, for files that go by id.
        fit: Fits a captioner that another one owns, through the model cache.
    """

    bank: FeatureBank
    weights: Mapping[Source, Weights]
    seed: int = 0
    precision: str = "float32"
    selection: Metric
    edition: int | None = None
    ids: Mapping[Path, str] = field(default_factory=dict)
    limits: Limits = Limits()
    fit: Callable[[Captioner, Labelled], None] = fit_here
    _done: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def once[Value](self, key: Hashable, work: Callable[[], Value]) -> Value:
        """Do work that several captioners of the run need, and keep it for the others."""
        if key not in self._done:
            self._done[key] = work()
        return self._done[key]


class Neighbour(msgspec.Struct, frozen=True):
    """A labelled study that a prediction was made from."""

    id: str
    similarity: float


class Prediction(msgspec.Struct, frozen=True, omit_defaults=True):
    """A method's answer for one study.

    Attributes:
        text: The caption, or the concepts as they are written in a file.
        confidence: Higher where the method is surer. Each method has a scale of its own.
        fallback: Another run answered in the method's place.
        concepts: For concept detection, each predicted concept with its probability.
    """

    text: str
    confidence: float | None = None
    neighbours: tuple[Neighbour, ...] = ()
    fallback: bool = False
    concepts: dict[str, float] | None = None


class Captioner[SettingsType: Settings](ABC):
    """A method. `fit` writes all that it learns to `folder`, and `predict` reads from there alone.

    A finished run therefore captions new images by the very code that made its results.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    # Raise this when the same settings come to give other predictions, as after a new default.
    version: ClassVar[int] = 1
    # Whether other runs should get `folder` from the cache. It must then hold no ids.
    cached: ClassVar[bool] = False
    # False marks the output of every run built on this one as tuned to the metric.
    readable: ClassVar[bool] = True
    # The task that the method answers, unless a definition says otherwise.
    task: ClassVar[str] = "captions"

    def __init__(
        self,
        settings: SettingsType,
        context: Context,
        folder: Path,
        parents: Mapping[str, Captioner],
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

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        """For each study, up to `count` texts for a reranker to choose from, the best first."""
        return [[prediction] for prediction in self.predict(studies, final=final)]

    def complete(self, studies: Sequence[Views], prefix: str) -> list[Prediction] | None:
        """Captions that begin with `prefix`, or None if the method cannot continue a text."""
        return None

    def measure(self, studies: Sequence[Study]) -> dict[str, float]:
        """Scores that need the model itself. It is called once every prediction is made."""
        return {}

    @classmethod
    def code_version(cls, settings: Settings) -> str:
        """The version of a method's code: its `version`, and a digest of each user's file."""
        classes = [cls, *(load_class(name, Metric) for name in settings.user_metrics())]
        users = [kind for kind in classes if not kind.__module__.startswith("submission_kit.")]
        return "-".join([str(cls.version), *map(code_digest, users)])

    def key(self, data: Labelled, *, without: Collection[str] | None = None) -> str:
        """The key of what `fit` learns from `data`, apart from the settings in `without`."""
        settings, weights = self.settings, self.context.weights
        ignored = settings.prediction_only if without is None else without
        return keys.model_key(
            type(self).__name__,
            self.code_version(settings),
            {name: value for name, value in settings.changed().items() if name not in ignored},
            [weights[source].digest for source in settings.sources() if source in weights],
            # A method may learn from its parents' predictions, so all their settings count.
            [parent.key(data, without=()) for parent in self.parents.values()],
            data.key,
        )

    def save(self, name: str, value: object) -> None:
        """Keep a value as JSON. One named `history`, a row per epoch, is plotted in reports."""
        with atomic_path(self.folder / f"{name}.json") as temporary:
            temporary.write_bytes(msgspec.json.encode(value))

    def load[Value](self, name: str, kind: type[Value]) -> Value:
        return msgspec.json.decode((self.folder / f"{name}.json").read_bytes(), type=kind)


def selection_score(
    metric: Metric, predictions: Sequence[Prediction], studies: Sequence[Study]
) -> float:
    """The main score of captions against the studies' own."""
    texts = [prediction.text for prediction in predictions]
    return metric.measure_main(texts, captions_of(studies)).value


def captions_of(studies: Sequence[Study]) -> list[str]:
    return [study.caption or "" for study in studies]


def views_of(studies: Sequence[Study]) -> list[Views]:
    return [study.images for study in studies]
