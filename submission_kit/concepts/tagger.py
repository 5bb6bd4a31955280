"""Concept detection: an encoder fine-tuned to tell each concept, and a threshold tuned on dev."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from safetensors.numpy import load_file

from evaluator.editions import ANY_CONCEPTS
from evaluator.errors import InputError
from evaluator.metrics.concepts import concept_f1
from submission_kit.captioners.base import Count, Labelled, Prediction, Rate, views_of
from submission_kit.captioners.neural.image_input import Looking, LookingSettings, patches
from submission_kit.datasets.dataset import Study, Views
from submission_kit.networks import devices
from submission_kit.networks.training.config import TrainingConfig
from submission_kit.vision.encoders import FeatureSpec, Resize

if TYPE_CHECKING:
    from submission_kit.networks.models.tagging import TaggingNetwork

MOST_CONCEPTS = 100  # The strictest server's limit for an image.
THRESHOLDS = np.arange(1, 50) / 50
STUDIES_PER_BLOCK = 256
ENCODER_FILE, HEAD_FILE = "encoder.weights.h5", "head.safetensors"

# An image's likeliest concepts and their probabilities, best first.
Ranking = list[tuple[str, float]]


class TaggerSettings(LookingSettings, frozen=True):
    """The rate falls to a tenth after each epoch without a lower dev loss; `patience` ends it."""

    encoder: str = "DenseNet121"
    resize: Resize = "nearest"
    fine_tune_cnn: bool = True
    minimum_count: Count = 1
    epochs: Count = 50
    patience: Count = 3
    batch_size: Count = 16
    learning_rate: Rate = 1e-3

    def needs_concepts(self) -> bool:
        return True


class Tags(msgspec.Struct):
    concepts: list[str]
    views: int


class Tagger(Looking[TaggerSettings]):
    """Once trained, its encoder is a file of weights like any other, and goes through the cache."""

    settings_type = TaggerSettings
    cached = True
    task = "concepts"

    @property
    def spec(self) -> FeatureSpec:
        own = self.settings.spec
        weights = str(self.folder / ENCODER_FILE) if self.settings.fine_tune_cnn else own.weights
        return msgspec.structs.replace(own, weights=weights)

    def fit(self, data: Labelled) -> None:
        train, dev = (
            [study for study in part if study.concepts] for part in (data.train, data.dev)
        )
        counts = Counter(concept for study in train for concept in study.concepts or ())
        concepts = sorted(name for name in counts if counts[name] >= self.settings.minimum_count)
        if not (concepts and dev):
            raise InputError(
                "A tagger needs concepts in both the training and the dev studies. "
                "Give more, or lower minimum_count."
            )
        tags = Tags(concepts, self.views_per_study(views_of(train)))
        self.save("tags", tags)
        shares = np.array([counts[name] for name in concepts]) / (len(train) + 1)
        with devices.strategy().scope():
            self._train(self._new_network(shares), replace(data, train=train, dev=dev), tags)
        self.save("threshold", best_threshold(self._rankings(views_of(dev)), dev)[0])

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        threshold = self.load("threshold", float)
        return [Prediction(above(best, threshold), best[0][1]) for best in self._rankings(studies)]

    def _new_network(self, shares: np.ndarray) -> "TaggingNetwork":
        from submission_kit.networks.decoder import building
        from submission_kit.networks.models.tagging import TaggingNetwork

        settings = self.settings
        with building(self.context.seed, self.context.precision):
            backbone = self.new_backbone() if settings.fine_tune_cnn else None
            scaling = settings.spec.architecture.scaling
            return TaggingNetwork(shares, self.feature_dim(backbone), backbone, scaling)

    def _train(self, network: "TaggingNetwork", data: Labelled, tags: Tags) -> None:
        from submission_kit.networks.generation import in_batches
        from submission_kit.networks.training.checkpoints import save_tensors
        from submission_kit.networks.training.loop import Task, train
        from submission_kit.networks.training.optimisers import adam

        settings, context, look = self.settings, self.context, self.look(tags.views)
        columns = {concept: column for column, concept in enumerate(tags.concepts)}
        examine = network.examiner(eager=context.trial)

        def targets(studies: Sequence[Study]) -> np.ndarray:
            present = np.zeros((len(studies), len(columns)), np.float32)
            for row, study in zip(present, studies, strict=True):
                row[[columns[name] for name in study.concepts or () if name in columns]] = 1
            return present

        def load(rows: np.ndarray, generator: np.random.Generator) -> dict[str, Any]:
            studies = [data.train[row] for row in rows]
            return {"features": look(views_of(studies), None), "targets": targets(studies)}

        def validate() -> dict[str, float]:
            losses: dict[int, float] = {}
            rankings: dict[int, Ranking] = {}
            for rows, seen in in_batches(look, views_of(data.dev), "Tagging"):
                logits, loss = map(np.asarray, examine(seen, targets([data.dev[r] for r in rows])))
                losses.update(zip(rows, loss.tolist(), strict=True))
                rankings.update(zip(rows, ranked(logits, tags.concepts), strict=True))
            _, score = best_threshold(list(rankings.values()), data.dev)
            return {"dev_loss": sum(losses.values()) / len(losses), "dev_score": score}

        history = train(
            network,
            Task(network.cross_entropy, load, mode="graph"),
            [adam(network.trainable_variables, settings.learning_rate)],
            TrainingConfig(
                len(data.train),
                settings.epochs,
                settings.batch_size,
                context.seed,
                settings.patience,
                plateau_factor=0.1,
                trial=context.trial,
            ),
            folder=self.folder,
            identity=(settings, data.key),
            name="tagger",
            validate=validate,
        )
        self.save("history", history)
        kernel, bias = network.head.get_weights()
        save_tensors({"kernel": kernel, "bias": bias}, self.folder / HEAD_FILE)
        if network.eyes:
            network.eyes.backbone.save_weights(self.folder / ENCODER_FILE)

    def _rankings(self, studies: Sequence[Views]) -> list[Ranking]:
        tags, head = self.load("tags", Tags), load_file(self.folder / HEAD_FILE)
        # In float64, so that the size of a block moves no probability across the threshold.
        kernel = head["kernel"].T.astype(np.float64)
        features = patches(self.context.bank, self.spec, studies, tags.views).mean(axis=1)
        return [
            ranking
            for block in np.split(features, range(0, len(features), STUDIES_PER_BLOCK)[1:])
            for ranking in ranked(block @ kernel + head["bias"], tags.concepts)
        ]


def ranked(logits: np.ndarray, concepts: Sequence[str]) -> list[Ranking]:
    """A tie goes to the concept that comes first in alphabetical order."""
    order = np.argsort(-logits, axis=1, kind="stable")[:, :MOST_CONCEPTS]
    chances = np.exp(-np.logaddexp(0, -np.take_along_axis(logits, order, axis=1)))
    return [
        [(concepts[column], chance) for column, chance in zip(*row, strict=True)]
        for row in zip(order.tolist(), chances.tolist(), strict=True)
    ]


def above(ranking: Ranking, threshold: float) -> str:
    """The concepts that reach `threshold`, and always the likeliest: an empty list scores 0."""
    kept = [ranking[0], *takewhile(lambda pair: pair[1] >= threshold, ranking[1:])]
    return ";".join(concept for concept, _ in kept)


def best_threshold(rankings: Sequence[Ranking], studies: Sequence[Study]) -> tuple[float, float]:
    """The lowest threshold with the best F1, and that F1."""
    references = [";".join(study.concepts or ()) for study in studies]
    scores = [
        concept_f1([above(best, limit) for best in rankings], references, ANY_CONCEPTS)["f1"].value
        for limit in THRESHOLDS
    ]
    return float(THRESHOLDS[np.argmax(scores)]), max(scores)
