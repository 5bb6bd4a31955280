"""Training a tagger, on multi-hot targets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from submission_kit.concepts.probabilities import concept_counts, concept_matrix, likeliest, sigmoid
from submission_kit.concepts.tagger import (
    ENCODER_FILE,
    HEAD_FILE,
    POOLING_FLOOR,
    TAGS_FILE,
    TaggerSettings,
    Tags,
    Training,
)
from submission_kit.datasets.dataset import Study
from submission_kit.networks import devices
from submission_kit.networks.batching import Mapper, in_batches
from submission_kit.networks.decoder import building
from submission_kit.networks.models.tagging import (
    LOSSES,
    EvaluationStep,
    GeneralisedMean,
    TaggingNetwork,
)
from submission_kit.networks.training.checkpoints import save_tensors
from submission_kit.networks.training.config import TrainingConfig
from submission_kit.networks.training.loop import Objective, train
from submission_kit.networks.training.optimisers import adam
from submission_kit.networks.training.step import Batch, ParameterGroup
from submission_kit.progress import note
from submission_kit.store.folders import remove_leftovers
from submission_kit.vision.framing import random_crop

PLATEAU_FACTOR = 0.1
GEM_EXPONENT = 3.0


@dataclass(frozen=True)
class Batches:
    """Makes a batch of studies: their images, and a 1 in the column of each of their concepts."""

    images: ImageInput
    concepts: list[str]

    def __call__(
        self, studies: Sequence[Study], random: np.random.Generator | None = None
    ) -> Batch:
        targets = concept_matrix(studies, self.concepts).toarray().astype(np.float32)
        return {"features": self.images(views_of(studies), random), "targets": targets}


@dataclass(frozen=True)
class TaggerTrainer:
    """Trains a tagger into `folder`. `key` names its checkpoint; `head` holds trained sigmoids."""

    settings: TaggerSettings
    context: Context
    folder: Path
    key: str
    head: dict[str, np.ndarray] | None = None

    def fit(self, studies: Sequence[Study], dev: Sequence[Study]) -> Training:
        studies = _with_concepts(studies)
        return self._train(studies, self._config(len(studies)), _with_concepts(dev))

    def refit(self, studies: Sequence[Study], training: Training) -> None:
        """Repeat `training` up to its best epoch."""
        studies = _with_concepts(studies)
        note(f"Training again, on all {len(studies):,} labelled studies")
        config = replace(self._config(len(studies)), score_to_beat=training.score_to_beat)
        self._train(studies, config.for_refit(training.history, len(studies)), dev=())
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
    ) -> Training:
        settings, context, counts = self.settings, self.context, concept_counts(studies)
        concepts = sorted(name for name, count in counts.items() if count >= settings.minimum_count)
        if not concepts:
            raise InputError(
                f"No concept is in {settings.minimum_count} training studies. Lower minimum_count."
            )
        views = view_count(views_of(studies), settings.views)
        # No mirror images: left and right are concepts.
        crop = random_crop if settings.augment else None
        images = ImageInput(context.bank, settings.spec, views, settings.fine_tune_cnn, crop)
        batches = Batches(images, concepts)
        frequencies = np.array([counts[name] for name in concepts]) / (len(studies) + 1)

        def load(rows: np.ndarray, random: np.random.Generator) -> Batch:
            return batches([studies[row] for row in rows], random)

        with devices.strategy().scope():
            network = self._network(images, frequencies)
            evaluate = network.evaluation_step(config.eager)
            validate = partial(_validate, evaluate, batches, dev, settings.choose_by == "loss")
            if self.head and dev:
                start = validate(map)
                score = -start["dev_loss"] if "dev_loss" in start else start["dev_score"]
                config = replace(config, score_to_beat=devices.from_chief(score))
            history = train(
                network,
                Objective(network.training_loss, load, mode="graph"),
                self._groups(network),
                config,
                folder=self.folder,
                key=self.key,
                name="tagger",
                validate=validate if dev else None,
            )
            self._save(network, Tags(concepts, views))
        if dev and config.best_epoch(history) == 0:
            note("Fine-tuning did not improve on dev, so the encoder stays as it was")
        return Training(history, config.score_to_beat)

    def _network(self, images: ImageInput, frequencies: np.ndarray) -> TaggingNetwork:
        settings = self.settings
        with building(self.context.seed, self.context.precision):
            backbone = images.new_backbone()
            width, is_gem = images.feature_dim(backbone), settings.pooling == "gem"
            # A head that is already trained expects the plain mean, which has exponent 1.
            exponent = 1.0 if self.head else GEM_EXPONENT
            network = TaggingNetwork(
                frequencies,
                width,
                backbone,
                settings.spec.architecture.scaling,
                pooling=GeneralisedMean(width, exponent, POOLING_FLOOR) if is_gem else None,
                tag_loss=LOSSES[settings.loss],
                updates_statistics=settings.batch_statistics == "updated",
            )
        if self.head:
            network.head.set_weights([self.head["kernel"], self.head["bias"]])
        return network

    def _groups(self, network: TaggingNetwork) -> list[ParameterGroup]:
        """The optimisers. Layers that are already trained take the encoder's lower rate."""
        rate, share = self.settings.learning_rate, self.settings.encoder_rate_share
        trained = [network.image_encoder, network.head if self.head else None]
        slow = {id(weight) for layer in trained if layer for weight in layer.trainable_variables}
        by_rate = defaultdict(list)
        for variable in network.trainable_variables:
            by_rate[rate * share if id(variable) in slow else rate].append(variable)
        return [adam(variables, own_rate) for own_rate, variables in by_rate.items()]

    def _save(self, network: TaggingNetwork, tags: Tags) -> None:
        (self.folder / TAGS_FILE).write_bytes(msgspec.json.encode(tags))
        head = dict(zip(("kernel", "bias"), network.head.get_weights(), strict=True))
        if network.pooling:
            head["exponents"] = np.exp(network.pooling.get_weights()[0])
        save_tensors(head, self.folder / HEAD_FILE)
        if network.image_encoder:
            network.image_encoder.backbone.save_weights(self.folder / ENCODER_FILE)


def _with_concepts(studies: Sequence[Study]) -> list[Study]:
    return [study for study in studies if study.concepts]


def _validate(
    evaluate: EvaluationStep, batches: Batches, dev: Sequence[Study], by_loss: bool, mapper: Mapper
) -> dict[str, float]:
    """The F1 on dev at the best threshold, and the mean loss if the epoch is chosen by it."""

    def tag(studies: list[Study]) -> list[Any]:
        batch = batches(studies)
        logits, losses = map(np.asarray, evaluate(batch["features"], batch["targets"]))
        ranked = likeliest(sigmoid(logits), batches.concepts)
        return list(zip(losses.tolist(), ranked, strict=True))

    losses, predicted = zip(*in_batches(tag, dev, "Tagging", mapper), strict=True)
    figures = {"dev_loss": fmean(losses)} if by_loss else {}
    return figures | {"dev_score": best_threshold(predicted, dev)[1]}
