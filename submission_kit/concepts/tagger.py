"""Concept detection by an encoder that is fine-tuned with one sigmoid for each concept."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
import numpy as np
from safetensors.numpy import load_file

from evaluator.errors import InputError
from submission_kit import hardware
from submission_kit.captioners.base import Count, Labelled, Rate
from submission_kit.captioners.neural.image_input import TunableEncoder, first_views, patches
from submission_kit.captioners.neural.refit import fit_without_refit, model_folder
from submission_kit.concepts.base import ConceptDetector, DetectorSettings
from submission_kit.concepts.probabilities import Probabilities, likeliest, sigmoid
from submission_kit.datasets.dataset import Views
from submission_kit.networks.training.config import History
from submission_kit.store import keys
from submission_kit.vision.encoders import FeatureSpec, Resize

if TYPE_CHECKING:
    from submission_kit.concepts.tagger_training import TaggerTrainer

STUDIES_PER_BLOCK = 256
POOLING_FLOOR = 1e-6
FROZEN_FOLDER = "frozen"
ENCODER_FILE, HEAD_FILE, TAGS_FILE = "encoder.weights.h5", "head.safetensors", "tags.json"


class TaggerSettings(TunableEncoder, DetectorSettings, frozen=True):
    """An image encoder that is fine-tuned with one sigmoid for each concept.

    Attributes:
        encoder: The pretrained image encoder.
        weights: The encoder's weights: `declared` for the published ones, or a file.
        resize: The filter that brings an image to the encoder's size.
        fine_tune_cnn: Train the encoder too. Otherwise only the sigmoids train, on cached features.
        views: The most images of a study that the network takes.
        minimum_count: A concept that fewer training studies have is left out.
        epochs: The most passes over the training set.
        patience: Training ends after this many epochs without an improvement on dev.
        batch_size: The studies in each step.
        learning_rate: Adam's step size. An epoch without an improvement cuts it to a tenth.
        encoder_rate_share: The encoder's step size, as a share of `learning_rate`.
        head_first: Train the sigmoids on the frozen encoder first. Then fine-tune both at the
            encoder's rate, and keep that only if it improves on dev.
        batch_statistics: Whether the encoder's batch normalisation stays `frozen`, or is `updated`.
        choose_by: What counts as an improvement on dev: a higher `f1`, or a lower `loss`.
        pooling: The `mean` of the encoder's last map, or `gem`, a generalised mean with learned
            exponents. That is meant for CNNs, as it counts negative values as 0.
        loss: `cross-entropy`, or the `asymmetric` loss, which discounts easy absent concepts.
        augment: Train on random crops, and predict from the central one.
        refit: Once dev has chosen the number of epochs, train again on all labelled studies for
            the final predictions.
    """

    encoder: str = "DenseNet121"
    weights: str = "declared"
    resize: Resize = "nearest"
    fine_tune_cnn: bool = True
    views: Count = 2
    minimum_count: Count = 1
    epochs: Count = 50
    patience: Count = 3
    batch_size: Count = 16
    learning_rate: Rate = 1e-3
    encoder_rate_share: Rate = 0.05
    head_first: bool = True
    batch_statistics: Literal["frozen", "updated"] = "frozen"
    choose_by: Literal["f1", "loss"] = "f1"
    pooling: Literal["mean", "gem"] = "mean"
    loss: Literal["cross-entropy", "asymmetric"] = "cross-entropy"
    augment: bool = False
    refit: bool = False

    def __post_init__(self) -> None:
        if self.augment and not self.fine_tune_cnn:
            raise ValueError("augment needs fine_tune_cnn=true")

    @property
    def spec(self) -> FeatureSpec:
        is_map = self.pooling == "gem"
        return FeatureSpec(self.encoder, self.weights, self.resize, is_map, crop=self.augment)

    @property
    def starts_from_head(self) -> bool:
        return self.head_first and self.fine_tune_cnn

    @property
    def from_pixels(self) -> bool:
        return self.fine_tune_cnn


class Tags(msgspec.Struct):
    """What the training set decided: the concept of each output, and the images per study."""

    concepts: list[str]
    views: int


class Training(msgspec.Struct):
    """What a refit repeats. `score_to_beat` is how the weights stood on dev before fine-tuning."""

    history: History
    score_to_beat: float | None


class Tagger(ConceptDetector[TaggerSettings]):
    """A CNN classifier. Its trained encoder is a file of weights, whose features are cached."""

    settings_type = TaggerSettings
    cached = True
    version = 2

    def trained_spec(self, *, final: bool) -> FeatureSpec:
        """The features that the trained classifier reads."""
        if not self.settings.fine_tune_cnn:
            return self.settings.spec
        weights = model_folder(self, final=final) / ENCODER_FILE
        return msgspec.structs.replace(self.settings.spec, weights=str(weights))

    def learn(self, data: Labelled) -> None:
        if self.settings.refit and data.final:
            folder = fit_without_refit(self, data)
            trainer = self._trainer(folder, data, final=True)
            trainer.refit(data.everything, self.load("training", Training))
        elif any(study.concepts for study in data.dev):
            training = self._trainer(self.folder, data, final=False).fit(data.train, data.dev)
            self.save("training", training)
            self.save("history", training.history)
        else:
            raise InputError("A tagger needs dev studies that have concepts, to choose its epoch.")

    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        folder, spec = model_folder(self, final=final), self.trained_spec(final=final)
        tags = msgspec.json.decode((folder / TAGS_FILE).read_bytes(), type=Tags)
        head, bank = load_file(folder / HEAD_FILE), self.context.bank
        # In float64, so that the size of a block moves no probability across the threshold.
        kernel = head["kernel"].T.astype(np.float64)
        bank.prepare([spec], first_views(studies, tags.views))
        predicted = []
        for start in range(0, len(studies), STUDIES_PER_BLOCK):
            maps = patches(bank, spec, studies[start : start + STUDIES_PER_BLOCK], tags.views)
            features = pooled(maps, head.get("exponents"))
            predicted += likeliest(sigmoid(features @ kernel + head["bias"]), tags.concepts)
        return predicted

    def _trainer(self, folder: Path, data: Labelled, *, final: bool) -> TaggerTrainer:
        hardware.prepare_to_train()
        from submission_kit.concepts.tagger_training import TaggerTrainer

        model_key = self.key(data, without=(*self.settings.prediction_only, "epochs"))
        key = keys.checkpoint_key(model_key, "tagger")
        head = self._frozen_head(folder, data, final) if self.settings.starts_from_head else None
        return TaggerTrainer(self.settings, self.context, folder, key, head)

    def _frozen_head(self, folder: Path, data: Labelled, final: bool) -> dict[str, np.ndarray]:
        """The sigmoids as they are trained on the pretrained encoder's cached features."""
        settings = msgspec.structs.replace(
            self.settings, fine_tune_cnn=False, pooling="mean", augment=False, refit=final
        )
        frozen = Tagger(settings, self.context, folder / FROZEN_FOLDER, {})
        self.context.fit(frozen, data)
        return load_file(model_folder(frozen, final=final) / HEAD_FILE)


def pooled(maps: np.ndarray, exponents: np.ndarray | None) -> np.ndarray:
    """The mean of `[study, patch, channel]` over patches, or with `exponents` the generalised."""
    if exponents is None:
        return maps.mean(axis=1)
    powers = np.maximum(maps, POOLING_FLOOR, dtype=np.float64) ** exponents
    return powers.mean(axis=1) ** (1 / exponents)
