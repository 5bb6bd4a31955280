"""Training a tagger, by the binary cross-entropy of its multi-hot targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
import numpy as np

from evaluator.errors import InputError
from submission_kit.captioners.base import Context, views_of
from submission_kit.captioners.neural.image_input import ImageInput, view_count
from submission_kit.concepts.decoding import best_threshold
from submission_kit.concepts.probabilities import concept_counts, likeliest, multi_hot
from submission_kit.concepts.tagger import (
    ENCODER_FILE,
    HEAD_FILE,
    TAGS_FILE,
    TaggerSettings,
    Tags,
    sigmoid,
)
from submission_kit.datasets.dataset import Study
from submission_kit.networks import devices
from submission_kit.networks.batching import Mapper, in_batches
from submission_kit.networks.decoder import building
from submission_kit.networks.models.tagging import EvaluationStep, TaggingNetwork
from submission_kit.networks.training.checkpoints import save_tensors
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.networks.training.loop import Objective, train
from submission_kit.networks.training.optimisers import adam
from submission_kit.networks.training.step import Batch
from submission_kit.progress import note
from submission_kit.store.folders import remove_leftovers

PLATEAU_FACTOR = 0.1


@dataclass(frozen=True)
class Batches:
    """Makes a batch of studies: their images, and a 1 in the column of each of their concepts."""

    images: ImageInput
    concepts: list[str]

    def __call__(
        self, studies: Sequence[Study], random: np.random.Generator | None = None
    ) -> Batch:
        targets = multi_hot(studies, self.concepts).toarray().astype(np.float32)
        return {"features": self.images(views_of(studies), random), "targets": targets}


@dataclass(frozen=True)
class TaggerTrainer:
    """Leaves a tagger's files in `folder`. `key` names its checkpoint."""

    settings: TaggerSettings
    context: Context
    folder: Path
    key: str

    def fit(self, studies: Sequence[Study], dev: Sequence[Study]) -> History:
        studies = _with_concepts(studies)
        return self._train(studies, self._config(len(studies)), _with_concepts(dev))

    def refit(self, studies: Sequence[Study], history: History) -> None:
        """Repeat the training that gave `history`, up to its best epoch."""
        studies = _with_concepts(studies)
        note(f"Training again, on all {len(studies):,} labelled studies")
        self._train(studies, self._config(len(studies)).for_refit(history, len(studies)), dev=())
        remove_leftovers(self.folder)

    def _config(self, examples: int) -> TrainingConfig:
        settings, context = self.settings, self.context
        return TrainingConfig(
            examples,
            settings.epochs,
            settings.batch_size,
            context.seed,
            settings.patience,
            PLATEAU_FACTOR,
        ).within(context.limits)

    def _train(
        self, studies: Sequence[Study], config: TrainingConfig, dev: Sequence[Study]
    ) -> History:
        settings, context, counts = self.settings, self.context, concept_counts(studies)
        concepts = sorted(name for name, count in counts.items() if count >= settings.minimum_count)
        if not concepts:
            raise InputError(
                f"No concept is in {settings.minimum_count} training studies. Lower minimum_count."
            )
        views = view_count(views_of(studies), settings.views)
        images = ImageInput(context.bank, settings.spec, views, settings.fine_tune_cnn)
        batches = Batches(images, concepts)
        frequencies = np.array([counts[name] for name in concepts]) / (len(studies) + 1)

        def load(rows: np.ndarray, random: np.random.Generator) -> Batch:
            return batches([studies[row] for row in rows], random)

        with devices.strategy().scope():
            with building(context.seed, context.precision):
                backbone, scaling = images.new_backbone(), settings.spec.architecture.scaling
                network = TaggingNetwork(
                    frequencies, images.feature_dim(backbone), backbone, scaling
                )
            evaluate = network.evaluation_step(config.eager)
            history = train(
                network,
                Objective(network.cross_entropy, load, mode="graph"),
                [adam(network.trainable_variables, settings.learning_rate)],
                config,
                folder=self.folder,
                key=self.key,
                name="tagger",
                validate=partial(_validate, evaluate, batches, dev) if dev else None,
            )
            self._save(network, Tags(concepts, views))
        return history

    def _save(self, network: TaggingNetwork, tags: Tags) -> None:
        (self.folder / TAGS_FILE).write_bytes(msgspec.json.encode(tags))
        kernel, bias = network.head.get_weights()
        save_tensors({"kernel": kernel, "bias": bias}, self.folder / HEAD_FILE)
        if network.image_encoder:
            network.image_encoder.backbone.save_weights(self.folder / ENCODER_FILE)


def _with_concepts(studies: Sequence[Study]) -> list[Study]:
    return [study for study in studies if study.concepts]


def _validate(
    evaluate: EvaluationStep, batches: Batches, dev: Sequence[Study], mapper: Mapper
) -> dict[str, float]:
    """The mean loss on dev, and the F1 at the best threshold."""

    def tag(studies: list[Study]) -> list[Any]:
        batch = batches(studies)
        logits, losses = map(np.asarray, evaluate(batch["features"], batch["targets"]))
        ranked = likeliest(sigmoid(logits), batches.concepts)
        return list(zip(losses.tolist(), ranked, strict=True))

    losses, predicted = zip(*in_batches(tag, dev, "Tagging", mapper), strict=True)
    return {"dev_loss": fmean(losses), "dev_score": best_threshold(predicted, dev)[1]}
