"""Concept detection by an encoder that is fine-tuned with one sigmoid for each concept."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from safetensors.numpy import load_file

from evaluator.errors import InputError
from submission_kit import hardware
from submission_kit.captioners.base import Count, Labelled, Rate
from submission_kit.captioners.neural.image_input import patches
from submission_kit.captioners.neural.refit import fit_without_refit, model_folder
from submission_kit.concepts.base import ConceptDetector, DetectorSettings
from submission_kit.concepts.probabilities import Probabilities, likeliest
from submission_kit.datasets.dataset import Views
from submission_kit.networks.training.config import History
from submission_kit.store import keys
from submission_kit.store.weights import Source
from submission_kit.vision.encoders import FeatureSpec, Resize

if TYPE_CHECKING:
    from submission_kit.concepts.tagger_training import TaggerTrainer

STUDIES_PER_BLOCK = 256
ENCODER_FILE, HEAD_FILE, TAGS_FILE = "encoder.weights.h5", "head.safetensors", "tags.json"


class TaggerSettings(DetectorSettings, frozen=True):
    """The settings of a tagger, after TagCXN (Kougia et al. 2019).

    Attributes:
        encoder: The pretrained image encoder.
        weights: The encoder's weights: `declared` for the published ones, or a file.
        resize: The filter that brings an image to the encoder's size.
        fine_tune_cnn: Train the encoder too. Otherwise only the sigmoids train, on cached features.
        views: The most images of a study that the network takes.
        minimum_count: A concept that fewer training studies have is left out.
        epochs: The most passes over the training set.
        patience: Training ends after this many epochs without a lower dev loss.
        batch_size: The studies in each step.
        learning_rate: Adam's step size. An epoch without a lower dev loss cuts it to a tenth.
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
    refit: bool = False

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec(self.encoder, self.weights, self.resize)

    def features(self) -> tuple[FeatureSpec, ...]:
        return () if self.fine_tune_cnn else (self.spec,)

    def sources(self) -> tuple[Source, ...]:
        return (self.spec.source,)

    def sources_to_predict(self) -> tuple[Source, ...]:
        """A fine-tuned encoder is in the run's folder."""
        return tuple(spec.source for spec in self.features())

    def sees_images(self) -> bool:
        return True


class Tags(msgspec.Struct):
    """What the training set decided: the concept of each output, and the images per study."""

    concepts: list[str]
    views: int


class Tagger(ConceptDetector[TaggerSettings]):
    """A CNN classifier. Its trained encoder is a file of weights, whose features are cached."""

    settings_type = TaggerSettings
    cached = True

    def trained_spec(self, *, final: bool) -> FeatureSpec:
        """The features that the trained classifier reads."""
        if not self.settings.fine_tune_cnn:
            return self.settings.spec
        weights = model_folder(self, final=final) / ENCODER_FILE
        return msgspec.structs.replace(self.settings.spec, weights=str(weights))

    def learn(self, data: Labelled) -> None:
        if self.settings.refit and data.final:
            folder = fit_without_refit(self, data)
            self._trainer(folder, data).refit(data.everything, self.load("history", History))
        elif any(study.concepts for study in data.dev):
            self.save("history", self._trainer(self.folder, data).fit(data.train, data.dev))
        else:
            raise InputError("A tagger needs dev studies that have concepts, to choose its epoch.")

    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        folder, spec = model_folder(self, final=final), self.trained_spec(final=final)
        tags = msgspec.json.decode((folder / TAGS_FILE).read_bytes(), type=Tags)
        head = load_file(folder / HEAD_FILE)
        # In float64, so that the size of a block moves no probability across the threshold.
        kernel = head["kernel"].T.astype(np.float64)
        features = patches(self.context.bank, spec, studies, tags.views).mean(axis=1)
        return [
            probabilities
            for block in np.split(features, range(0, len(features), STUDIES_PER_BLOCK)[1:])
            for probabilities in likeliest(sigmoid(block @ kernel + head["bias"]), tags.concepts)
        ]

    def _trainer(self, folder: Path, data: Labelled) -> "TaggerTrainer":
        hardware.prepare_to_train()
        from submission_kit.concepts.tagger_training import TaggerTrainer

        model_key = self.key(data, without=(*self.settings.prediction_only, "epochs"))
        key = keys.checkpoint_key(model_key, "tagger")
        return TaggerTrainer(self.settings, self.context, folder, key)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """In a form that cannot overflow."""
    return np.exp(-np.logaddexp(0, -logits))
