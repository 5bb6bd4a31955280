"""What the captioners that train a network on images and captions have in common.

Keras is imported inside the methods, so that listing and showing runs stays quick.
"""

import gc
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

import msgspec
import numpy as np

from evaluator.errors import InputError
from evaluator.scoring import score
from evaluator.text import r2gen_text, visualgpt_text
from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Prediction,
    Rate,
    Settings,
    captions_of,
    views_of,
)
from submission_kit.captioners.looking import patches, pixels
from submission_kit.datasets.dataset import Study, Views
from submission_kit.networks.pth import read_pth
from submission_kit.networks.tokenizers import Tokenizer
from submission_kit.vision.encoders import FeatureSpec, Resize
from submission_kit.vision.weights import LocalFile, Source

if TYPE_CHECKING:
    import keras

    from submission_kit.networks.decoder import Decoder
    from submission_kit.networks.search import Rule
    from submission_kit.networks.training import Update
    from submission_kit.networks.writer import Writer

Whole = Annotated[int, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=0.5)]
History = list[dict[str, float]]

CLEANERS = {"r2gen": r2gen_text, "visualgpt": visualgpt_text}
MOST_TOKENS = 1024  # GPT-2's positions
NETWORK_FILE = "network.keras"
TRIAL_SIZES = {"hidden_dim": 16, "inner_dim": 16, "heads": 2, "layer_count": 1, "max_words": 8}


class TrainedSettings(Settings, frozen=True):
    """Attributes:
    fine_tune_cnn: train the encoder too, on augmented images. Frozen, its patches are cached.
    views: the most images of a study to look at.
    checkpoint: a `.pth` file of the original program to start from. With `epochs=0` it is kept.
    text: how captions are cleaned. `r2gen` keeps full stops, and `visualgpt` drops them.
    max_words: the length at which a caption is cut, its start token included.
    epochs: the most over both stages. A stage ends after `patience` without a better dev score.
    passes: work through each batch in this many parts, to save memory.
    """

    encoder: str = "TorchResNet101"
    weights: str = "declared"
    resize: Resize = "bilinear"
    fine_tune_cnn: bool = False
    views: Count = 2
    checkpoint: str = ""
    text: Literal["r2gen", "visualgpt"] = "visualgpt"
    minimum_count: Count = 5
    max_words: Annotated[int, msgspec.Meta(ge=2, le=MOST_TOKENS)] = 60
    hidden_dim: Annotated[int, msgspec.Meta(ge=2)] = 512
    inner_dim: Count = 2048
    heads: Count = 8
    layer_count: Count = 3
    dropout: Share = 0.1
    epochs: Whole = 100
    patience: Count = 5
    batch_size: Count = 16
    passes: Count = 1
    learning_rate: Rate = 1e-4
    cnn_learning_rate: Rate = 5e-5
    self_critical: bool = False
    self_critical_rate: Rate = 5e-6
    self_critical_batch_size: Count = 10
    beam_size: Annotated[int, msgspec.Meta(ge=1, le=64)] = 3

    def __post_init__(self) -> None:
        if self.hidden_dim % self.heads:
            raise ValueError("hidden_dim must be a multiple of heads")
        if not (self.epochs or self.checkpoint):
            raise ValueError("epochs=0 needs a checkpoint, or the network would stay random")
        if self.self_critical and self.beam_size == 1:
            raise ValueError("self_critical compares beams, so it needs a beam_size above 1")

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec(self.encoder, self.weights, self.resize, patches=True)

    def features(self) -> tuple[FeatureSpec, ...]:
        return () if self.fine_tune_cnn else (self.spec,)

    def sources(self) -> tuple[Source, ...]:
        return (self.spec.source, *self.checkpoints())

    def checkpoints(self) -> tuple[Source, ...]:
        return (LocalFile(Path(self.checkpoint)),) if self.checkpoint else ()

    def sees_images(self) -> bool:
        return True


class Shape(msgspec.Struct):
    """What the training set decided: the images per study, and the most tokens to write."""

    views: int
    steps: int


SettingsType = TypeVar("SettingsType", bound=TrainedSettings)


class Trained(Captioner[SettingsType]):
    """A subclass says how to make its tokenizer, its decoder and its optimiser."""

    cached = True
    rule: ClassVar["Rule"] = "frozen"
    # The habits of M2T's code, which VisualGPT's inherits and R2Gen's does not share.
    drops_last_batch: ClassVar[bool] = True
    collapses_repeats: ClassVar[bool] = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.context.trial:
            self.settings = msgspec.structs.replace(self.settings, **TRIAL_SIZES)

    @abstractmethod
    def new_tokenizer(self, captions: Sequence[str]) -> Tokenizer: ...

    @abstractmethod
    def new_decoder(self, tokenizer: Tokenizer, **sizes: Any) -> "Decoder": ...

    @abstractmethod
    def update(self, variables: Sequence[Any], rate: float, steps_per_epoch: int) -> "Update":
        """The optimiser of the cross-entropy stage."""

    def cnn_update(self, variables: Sequence[Any], steps_per_epoch: int) -> "Update":
        return self.update(variables, self.settings.cnn_learning_rate, steps_per_epoch)

    def self_critical_update(self, variables: Sequence[Any]) -> "Update":
        from submission_kit.networks.optimisers import adam

        return adam(variables, self.settings.self_critical_rate)

    def new_backbone(self, checkpoint: Mapping[str, np.ndarray]) -> "keras.Model":
        from submission_kit.vision.models import build_backbone
        from submission_kit.vision.resnet import build_resnet

        spec = self.settings.spec
        if self.context.trial:
            return build_resnet((1, 1, 1, 1), width=1, size=spec.architecture.size)
        return build_backbone(spec.encoder, self.context.weights[spec.source].path)

    def fit(self, data: Labelled) -> None:
        # Each stage leaves its network and then its history, so a rerun skips it.
        if not (self.folder / "cross-entropy.json").exists():
            self.save("cross-entropy", self._cross_entropy_stage(data))
            gc.collect()  # Free that stage's network and optimiser before the next is loaded.
        history = self.load("cross-entropy", History)
        if self.settings.self_critical and 0 < len(history) < self.settings.epochs:
            history += self._self_critical_stage(data, history)
        self.save("history", history)

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return self._predictions(self.writer, studies)

    def measure(self, studies: Sequence[Study]) -> dict[str, float]:
        captions = self._encoded(self.writer.tokenizer, studies)
        return {"next_word_accuracy": self.writer.next_word_accuracy(views_of(studies), captions)}

    @cached_property
    def writer(self) -> "Writer":
        from submission_kit.networks.saving import load_network

        context = self.context
        saved = load_network(self.folder / NETWORK_FILE, context.precision, context.seed)
        return self._writer_of(*saved)

    def cleaned(self, captions: Sequence[str]) -> list[str]:
        return list(map(CLEANERS[self.settings.text], captions))

    def _cross_entropy_stage(self, data: Labelled) -> History:
        from submission_kit.networks.decoder import building
        from submission_kit.networks.objectives import cross_entropy

        settings, studies = self.settings, views_of(data.train)
        tokenizer = self.new_tokenizer(captions_of(data.train))
        if tokenizer.size <= settings.beam_size:
            raise InputError(
                f"The training captions give {tokenizer.size} tokens, too few for a beam of "
                f"{settings.beam_size}. Lower minimum_count, or give more captions."
            )
        captions = self._encoded(tokenizer, data.train)
        views = min(settings.views, max(map(len, studies)))
        self.save("shape", Shape(views, max(settings.max_words, *map(len, captions))))
        with building(self.context.seed, self.context.precision):
            network = self._new_network(tokenizer)

        def updates(steps: int) -> list["Update"]:
            decoder = network.decoder if settings.fine_tune_cnn else network
            found = [self.update(decoder.trainable_variables, settings.learning_rate, steps)]
            if settings.fine_tune_cnn:
                found.append(self.cnn_update(network.backbone.trainable_variables, steps))
            return found

        writer = self._writer_of(network, tokenizer)
        task = cross_entropy(writer, studies, captions)
        return self._train("cross-entropy", writer, task, updates, data, settings.batch_size, [])

    def _self_critical_stage(self, data: Labelled, earlier: History) -> History:
        from submission_kit.networks.objectives import self_critical

        writer, size = self.writer, self.settings.self_critical_batch_size
        task = self_critical(writer, views_of(data.train), self.cleaned(captions_of(data.train)))
        updates = [self.self_critical_update(writer.network.trainable_variables)]
        history = self._train("self-critical", writer, task, lambda _: updates, data, size, earlier)
        return [row | {"epoch": row["epoch"] + len(earlier)} for row in history]

    def _train(
        self,
        name: str,
        writer: "Writer",
        task: tuple[Any, Any],
        updates: Callable[[int], list["Update"]],
        data: Labelled,
        batch_size: int,
        earlier: History,
    ) -> History:
        from submission_kit.networks.saving import save_network
        from submission_kit.networks.training import Plan, train

        settings, context, (objective, load) = self.settings, self.context, task
        plan = Plan(
            len(data.train),
            settings.epochs - len(earlier),
            batch_size,
            context.seed,
            settings.patience,
            self.drops_last_batch,
            context.trial,
        )
        history = train(
            writer.network,
            objective,
            updates(plan.steps_per_epoch),
            load,
            plan,
            folder=self.folder,
            identity=(settings, context.precision, captions_of(data.train)),
            name=name,
            validate=lambda: self._dev_score(writer, data.dev),
            score_to_beat=max((row["dev_score"] for row in earlier), default=None),
            passes=1 if context.trial else settings.passes,
        )
        save_network(writer.network, writer.tokenizer, self.folder / NETWORK_FILE)
        return history

    def _new_network(self, tokenizer: Tokenizer) -> "Decoder":
        from submission_kit.networks.from_pixels import FromPixels
        from submission_kit.networks.originals import load_original

        settings = self.settings
        imported = settings.checkpoint and not self.context.trial
        tensors = read_pth(Path(settings.checkpoint)) if imported else {}
        backbone = self.new_backbone(tensors) if settings.fine_tune_cnn else None
        shape = backbone.output_shape if backbone else self.context.bank.shape(settings.spec)
        names = ("hidden_dim", "inner_dim", "heads", "layer_count", "dropout")
        sizes = {name: getattr(settings, name) for name in names}
        decoder = self.new_decoder(tokenizer, feature_dim=shape[-1], **sizes)
        if imported:
            load_original(decoder, tensors, settings.checkpoint)
        scaling = settings.spec.architecture.scaling
        return FromPixels(decoder, backbone, scaling) if backbone else decoder

    def _writer_of(self, network: "Decoder", tokenizer: Tokenizer) -> "Writer":
        from submission_kit.networks.writer import Writer

        settings, shape = self.settings, self.load("shape", Shape)

        def look(studies: Sequence[Views], generator: np.random.Generator | None) -> np.ndarray:
            if settings.fine_tune_cnn:
                return pixels(settings.spec, studies, shape.views, generator)
            return patches(self.context.bank, settings.spec, studies, shape.views)

        return Writer(
            network, tokenizer, look, settings.beam_size, shape.steps, self.rule, self.context.trial
        )

    def _encoded(self, tokenizer: Tokenizer, studies: Sequence[Study]) -> list[list[int]]:
        """Start token, words and end token. A caption that is cut does not learn to end there."""
        limit = self.settings.max_words - 1
        words = [text.split()[:limit] for text in self.cleaned(captions_of(studies))]
        rows = tokenizer.encode([" ".join(caption) for caption in words])
        return [
            [tokenizer.start_id, *row, *[tokenizer.end_id] * (len(caption) < limit)][:MOST_TOKENS]
            for row, caption in zip(rows, words, strict=True)
        ]

    def _predictions(self, writer: "Writer", studies: Sequence[Views]) -> list[Prediction]:
        def tidy(text: str) -> str:
            words = (word for word, _ in groupby(text.split()))
            return " ".join(words) if self.collapses_repeats else text

        return [Prediction(tidy(text), confidence) for text, confidence in writer.write(studies)]

    def _dev_score(self, writer: "Writer", dev: Sequence[Study]) -> float:
        """The data set's main score. COCO's is taken on the text that the network learns."""
        ids, metric = [study.id for study in dev], self.context.metric
        texts = [prediction.text for prediction in self._predictions(writer, views_of(dev))]
        predicted, references = (
            dict(zip(ids, of, strict=True)) for of in (texts, captions_of(dev))
        )
        convention = self.settings.text if metric == "coco" else None
        return score(predicted, references, metric, convention, meteor=False).main
