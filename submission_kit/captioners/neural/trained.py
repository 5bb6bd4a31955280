"""What the captioners that train a network on images and captions have in common.

Keras is imported inside the methods, so that listing and showing runs stays quick.
"""

import gc
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

import msgspec

from evaluator.errors import InputError
from submission_kit.captioners.base import (
    Count,
    Labelled,
    Prediction,
    Rate,
    captions_of,
    views_of,
)
from submission_kit.captioners.neural.image_input import Looking, LookingSettings
from submission_kit.datasets.dataset import Study, Views
from submission_kit.networks import devices
from submission_kit.networks.tokenizers import Tokenizer
from submission_kit.networks.training.config import History, TrainingConfig

if TYPE_CHECKING:
    from submission_kit.networks.decoder import Decoder
    from submission_kit.networks.generation import CaptionGenerator
    from submission_kit.networks.search import Rule
    from submission_kit.networks.training.loop import Task
    from submission_kit.networks.training.step import Update

MOST_TOKENS = 1024  # GPT-2's positions
NETWORK_FILE = "network.keras"
FIRST_STAGE = "cross-entropy"


class TrainedSettings(LookingSettings, frozen=True):
    """Attributes:
    minimum_count: a word that is rarer in training becomes `<unk>`.
    passes: work through each batch in this many parts, to save memory.
    """

    minimum_count: Count = 5
    max_words: Annotated[int, msgspec.Meta(ge=2, le=MOST_TOKENS)] = 60
    hidden_dim: Annotated[int, msgspec.Meta(ge=2)] = 512
    epochs: Count = 100
    batch_size: Count = 16
    passes: Count = 1
    learning_rate: Rate = 1e-4
    beam_size: Annotated[int, msgspec.Meta(ge=1, le=64)] = 3

    @property
    def max_length(self) -> int:
        """Where a caption is cut, counting its start and end as words."""
        return self.max_words + 2


class Shape(msgspec.Struct):
    """What the training set decided: the images per study, and the most tokens to write."""

    views: int
    steps: int


SettingsType = TypeVar("SettingsType", bound=TrainedSettings)


class Trained(Looking[SettingsType]):
    """A subclass says how to clean captions, and how to make its network and train it."""

    cached = True
    rule: ClassVar["Rule"] = "frozen"
    bucketed: ClassVar[bool] = False
    trial_sizes: ClassVar[dict[str, int]]

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.context.trial:
            self.settings = msgspec.structs.replace(self.settings, **self.trial_sizes)

    @abstractmethod
    def cleaned(self, captions: Sequence[str]) -> list[str]:
        """The text that the network learns."""

    @abstractmethod
    def written(self, texts: Sequence[str]) -> list[str]:
        """The captions to hand in for what the network wrote."""

    @abstractmethod
    def new_tokenizer(self, captions: Sequence[str]) -> Tokenizer: ...

    @abstractmethod
    def new_network(self, tokenizer: Tokenizer) -> "Decoder": ...

    @abstractmethod
    def updates(self, network: "Decoder", steps_per_epoch: int) -> list["Update"]: ...

    def regimen(self, examples: int) -> TrainingConfig:
        settings, context = self.settings, self.context
        return TrainingConfig(
            examples,
            settings.epochs,
            settings.batch_size,
            context.seed,
            passes=1 if context.trial else settings.passes,
            trial=context.trial,
        )

    def dev_convention(self) -> str | None:
        return self.context.text

    def fit(self, data: Labelled) -> None:
        self.save("history", self.first_stage(data))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return self._predictions(self.writer, studies)

    def measure(self, studies: Sequence[Study]) -> dict[str, float]:
        captions = self._encoded(self.writer.tokenizer, studies)
        return {"next_word_accuracy": self.writer.next_word_accuracy(views_of(studies), captions)}

    @cached_property
    def writer(self) -> "CaptionGenerator":
        from submission_kit.networks.saving import load_network

        context = self.context
        saved = load_network(self.folder / NETWORK_FILE, context.precision, context.seed)
        return self._writer_of(*saved)

    def first_stage(self, data: Labelled, **options: Any) -> History:
        """Train by likelihood. It leaves its network and then its history, so a rerun skips it."""
        if not devices.all_agree((self.folder / f"{FIRST_STAGE}.json").exists()):
            with devices.strategy().scope():
                self.save(FIRST_STAGE, self._learn_likelihood(data, **options))
            gc.collect()  # Free that network and its optimiser before the next is loaded.
        return self.load(FIRST_STAGE, History)

    def train(
        self,
        name: str,
        writer: "CaptionGenerator",
        task: "Task",
        updates: Sequence["Update"],
        regimen: TrainingConfig,
        data: Labelled,
        **options: Any,
    ) -> History:
        from submission_kit.networks.saving import save_network
        from submission_kit.networks.training.loop import train

        def validate() -> dict[str, float]:
            predictions = self._predictions(writer, views_of(data.dev))
            return {"dev_score": self.score(predictions, data.dev, self.dev_convention())}

        history = train(
            writer.network,
            task,
            updates,
            regimen,
            folder=self.folder,
            identity=(self.settings.recipe() | {"epochs": None}, data.key),
            name=name,
            validate=validate,
            **options,
        )
        save_network(writer.network, writer.tokenizer, self.folder / NETWORK_FILE)
        return history

    def _learn_likelihood(self, data: Labelled, **options: Any) -> History:
        from submission_kit.networks.decoder import building
        from submission_kit.networks.training.objectives import cross_entropy

        settings, studies = self.settings, views_of(data.train)
        tokenizer = self.new_tokenizer(captions_of(data.train))
        if tokenizer.size <= settings.beam_size:
            raise InputError(
                f"The training captions give {tokenizer.size} tokens, too few for a beam of "
                f"{settings.beam_size}. Lower minimum_count, or give more captions."
            )
        captions = self._encoded(tokenizer, data.train)
        steps = max(settings.max_length, *map(len, captions))
        self.save("shape", Shape(self.views_per_study(studies), steps))
        with building(self.context.seed, self.context.precision):
            network = self.new_network(tokenizer)
        writer, regimen = self._writer_of(network, tokenizer), self.regimen(len(studies))
        task = cross_entropy(writer, studies, captions, self.bucketed)
        updates = self.updates(network, regimen.steps_per_epoch)
        return self.train(FIRST_STAGE, writer, task, updates, regimen, data, **options)

    def _writer_of(self, network: "Decoder", tokenizer: Tokenizer) -> "CaptionGenerator":
        from submission_kit.networks.generation import CaptionGenerator

        shape, width = self.load("shape", Shape), self.settings.beam_size
        look = self.look(shape.views)
        return CaptionGenerator(
            network, tokenizer, look, width, shape.steps, self.rule, self.context.trial
        )

    def _encoded(self, tokenizer: Tokenizer, studies: Sequence[Study]) -> list[list[int]]:
        """Start token, words and end token. A caption that is cut does not learn to end there."""
        limit = self.settings.max_length - 1
        words = [text.split()[:limit] for text in self.cleaned(captions_of(studies))]
        rows = tokenizer.encode([" ".join(caption) for caption in words])
        return [
            [tokenizer.start_id, *row, *[tokenizer.end_id] * (len(caption) < limit)][:MOST_TOKENS]
            for row, caption in zip(rows, words, strict=True)
        ]

    def _predictions(
        self, writer: "CaptionGenerator", studies: Sequence[Views]
    ) -> list[Prediction]:
        texts, confidences = zip(*writer.write(studies), strict=True)
        return list(map(Prediction, self.written(texts), confidences))
