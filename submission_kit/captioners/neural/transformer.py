"""What the recipes of R2Gen, M2T and VisualGPT share: sizes, checkpoints, a self-critical stage."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

import msgspec
import numpy as np

from evaluator.text.preprocessing import r2gen_text, visualgpt_text
from submission_kit.captioners.base import (
    Count,
    Labelled,
    Rate,
    Whole,
    captions_of,
    views_of,
)
from submission_kit.captioners.neural.trained import Trained, TrainedSettings
from submission_kit.networks.tokenizers import Tokenizer
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.store.pth import read_pth
from submission_kit.store.weights import LocalFile, Source
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.framing import Augmentation, random_crop_and_mirror

if TYPE_CHECKING:
    import keras

    from submission_kit.networks.decoder import Decoder
    from submission_kit.networks.training.step import Update

CLEANERS = {"r2gen": r2gen_text, "visualgpt": visualgpt_text}
TRIAL_SIZES = {"hidden_dim": 16, "inner_dim": 16, "heads": 2, "layer_count": 1, "max_words": 8}


class TransformerSettings(TrainedSettings, frozen=True):
    """Attributes:
    checkpoint: a `.pth` file of the original program to start from. With `epochs=0` it is kept.
    text: how captions are cleaned. `r2gen` keeps full stops, and `visualgpt` drops them.
    max_words: the length at which a caption is cut, its start token included.
    epochs: the most over both stages. A stage ends after `patience` without a better dev score.
    """

    checkpoint: str = ""
    text: Literal["r2gen", "visualgpt"] = "visualgpt"
    inner_dim: Count = 2048
    heads: Count = 8
    layer_count: Count = 3
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=0.5)] = 0.1
    epochs: Whole = 100
    patience: Count = 5
    cnn_learning_rate: Rate = 5e-5
    self_critical: bool = False
    self_critical_rate: Rate = 5e-6
    self_critical_batch_size: Count = 10

    def __post_init__(self) -> None:
        if self.hidden_dim % self.heads:
            raise ValueError("hidden_dim must be a multiple of heads")
        if not (self.epochs or self.checkpoint):
            raise ValueError("epochs=0 needs a checkpoint, or the network would stay random")
        if self.self_critical and self.beam_size == 1:
            raise ValueError("self_critical compares beams, so it needs a beam_size above 1")

    @property
    def max_length(self) -> int:
        return self.max_words

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec(self.encoder, self.weights, self.resize, patches=True)

    @property
    def augmentation(self) -> Augmentation | None:
        return random_crop_and_mirror if self.fine_tune_cnn else None

    def sources(self) -> tuple[Source, ...]:
        return (self.spec.source, *self.checkpoints())

    def checkpoints(self) -> tuple[Source, ...]:
        return (LocalFile(Path(self.checkpoint)),) if self.checkpoint else ()


SettingsType = TypeVar("SettingsType", bound=TransformerSettings)


class Transformer(Trained[SettingsType]):
    """A subclass says how to make its tokenizer, its decoder and its optimiser."""

    trial_sizes: ClassVar = TRIAL_SIZES
    # The habits of M2T's code, which VisualGPT's inherits and R2Gen's does not share.
    drops_last_batch: ClassVar[bool] = True
    collapses_repeats: ClassVar[bool] = True

    @abstractmethod
    def new_decoder(self, tokenizer: Tokenizer, **sizes: Any) -> "Decoder": ...

    @abstractmethod
    def update(self, variables: Sequence[Any], rate: float, steps_per_epoch: int) -> "Update":
        """The optimiser of the cross-entropy stage."""

    def cnn_update(self, variables: Sequence[Any], steps_per_epoch: int) -> "Update":
        return self.update(variables, self.settings.cnn_learning_rate, steps_per_epoch)

    def self_critical_update(self, variables: Sequence[Any]) -> "Update":
        from submission_kit.networks.training.optimisers import adam

        return adam(variables, self.settings.self_critical_rate)

    def backbone_for(self, checkpoint: Mapping[str, np.ndarray]) -> "keras.Model":
        return self.new_backbone()

    def fit(self, data: Labelled) -> None:
        history = self.first_stage(data)
        if self.settings.self_critical and 0 < len(history) < self.settings.epochs:
            history += self._self_critical_stage(data, history)
        self.save("history", history)

    def cleaned(self, captions: Sequence[str]) -> list[str]:
        return list(map(CLEANERS[self.settings.text], captions))

    def written(self, texts: Sequence[str]) -> list[str]:
        if not self.collapses_repeats:
            return list(texts)
        return [" ".join(word for word, _ in groupby(text.split())) for text in texts]

    def dev_convention(self) -> str | None:
        """COCO's scores are taken on the text that the network learns."""
        return self.settings.text if self.context.metric == "coco" else None

    def regimen(self, examples: int) -> TrainingConfig:
        patience, drop_last = self.settings.patience, self.drops_last_batch
        return replace(super().regimen(examples), patience=patience, drop_last=drop_last)

    def new_network(self, tokenizer: Tokenizer) -> "Decoder":
        from submission_kit.networks.conversion import load_original
        from submission_kit.networks.models.from_pixels import FromPixels

        settings = self.settings
        imported = settings.checkpoint and not self.context.trial
        tensors = read_pth(Path(settings.checkpoint)) if imported else {}
        backbone = self.backbone_for(tensors) if settings.from_pixels else None
        names = ("hidden_dim", "inner_dim", "heads", "layer_count", "dropout")
        sizes = {name: getattr(settings, name) for name in names}
        decoder = self.new_decoder(tokenizer, feature_dim=self.feature_dim(backbone), **sizes)
        if imported:
            load_original(decoder, tensors, settings.checkpoint)
        scaling = settings.spec.architecture.scaling
        return FromPixels(decoder, backbone, scaling) if backbone else decoder

    def updates(self, network: "Decoder", steps_per_epoch: int) -> list["Update"]:
        rate = self.settings.learning_rate
        if not self.settings.from_pixels:
            return [self.update(network.trainable_variables, rate, steps_per_epoch)]
        return [
            self.update(network.decoder.trainable_variables, rate, steps_per_epoch),
            self.cnn_update(network.eyes.trainable_variables, steps_per_epoch),
        ]

    def _self_critical_stage(self, data: Labelled, earlier: History) -> History:
        """On one device: its search draws dropout outside the step, which replicas cannot share."""
        from submission_kit.networks.training.objectives import self_critical

        settings, writer = self.settings, self.writer
        history = self.train(
            "self-critical",
            writer,
            self_critical(writer, views_of(data.train), self.cleaned(captions_of(data.train))),
            [self.self_critical_update(writer.network.trainable_variables)],
            replace(
                self.regimen(len(data.train)),
                epochs=settings.epochs - len(earlier),
                batch_size=settings.self_critical_batch_size,
            ),
            data,
            score_to_beat=max(row["dev_score"] for row in earlier),
        )
        return [row | {"epoch": row["epoch"] + len(earlier)} for row in history]
