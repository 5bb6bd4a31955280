"""Training a recipe's network: by cross-entropy, and then self-critically if the recipe says so."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.captioners.base import Context, Labelled, captions_of, selection_score, views_of
from submission_kit.captioners.neural.image_input import view_count
from submission_kit.captioners.neural.model import CaptionModel, token_ids
from submission_kit.captioners.neural.recipe import Recipe, SelfCritical
from submission_kit.captioners.neural.settings import CROSS_ENTROPY, SELF_CRITICAL, NetworkSettings
from submission_kit.datasets.dataset import Study
from submission_kit.networks import devices
from submission_kit.networks.batching import Mapper
from submission_kit.networks.decoder import building
from submission_kit.networks.generation import CaptionGenerator
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.networks.training.loop import Objective, train
from submission_kit.networks.training.objectives import cross_entropy, self_critical
from submission_kit.networks.training.step import ParameterGroup
from submission_kit.progress import note
from submission_kit.store import keys
from submission_kit.store.folders import remove_leftovers

Studies = Sequence[Study]


@dataclass(frozen=True)
class Trainer:
    """Trains a recipe, and leaves a `CaptionModel` in `folder`.

    `key` is the model's key without the number of epochs, and names its checkpoints.
    """

    recipe: Recipe
    settings: NetworkSettings
    context: Context
    folder: Path
    key: str

    def fit(self, data: Labelled, keep_checkpoint: bool = False) -> dict[str, History]:
        """Train on `data.train`, choose on `data.dev`, and return the history of each stage."""
        studies = self._within_length(data.train)
        config = self._config(len(studies))
        first = self._cross_entropy(studies, data.train, config, data.dev, keep_checkpoint)
        stages = {CROSS_ENTROPY: first}
        if (stage := self.recipe.self_critical) and 0 < len(first) < self.settings.epochs:
            config = self._self_critical_config(stage, len(studies), first)
            stages[SELF_CRITICAL] = self._self_critical(stage, studies, config, data.dev)
        return stages

    def refit(self, data: Labelled, stages: dict[str, History]) -> None:
        """Train on all of `data`, for as many epochs of each stage as `fit` kept."""
        studies, first = self._within_length(data.everything), stages[CROSS_ENTROPY]
        note(f"Training again, on all {len(studies):,} labelled studies")
        vocabulary = data.train if self.recipe.fixed_vocabulary else data.everything
        config = self._config(len(studies)).for_refit(first, len(studies))
        self._cross_entropy(studies, vocabulary, config, None)
        if (stage := self.recipe.self_critical) and SELF_CRITICAL in stages:
            config = self._self_critical_config(stage, len(studies), first)
            config = config.for_refit(stages[SELF_CRITICAL], len(studies))
            self._self_critical(stage, studies, config, None)
        remove_leftovers(self.folder)

    def _config(self, examples: int) -> TrainingConfig:
        settings = self.settings
        return TrainingConfig(
            examples,
            settings.epochs,
            settings.batch_size,
            self.context.seed,
            accumulation_steps=settings.passes,
            **self.recipe.training,
        ).within(self.context.limits)

    def _self_critical_config(
        self, stage: SelfCritical, examples: int, first: History
    ) -> TrainingConfig:
        return replace(
            self._config(examples),
            epochs=self.settings.epochs - len(first),
            batch_size=stage.batch_size,
            score_to_beat=max(row["dev_score"] for row in first),
        ).within(self.context.limits)

    def _cross_entropy(
        self,
        studies: Studies,
        vocabulary: Studies,
        config: TrainingConfig,
        dev: Studies | None,
        keep_checkpoint: bool = False,
    ) -> History:
        recipe, settings, context = self.recipe, self.settings, self.context
        tokenizer = recipe.tokenizer(captions_of(self._within_length(vocabulary)))
        spellings = recipe.text.spellings(captions_of(vocabulary))
        captions = token_ids(captions_of(studies), recipe.text, tokenizer, settings.max_length)
        steps = max(settings.max_length, *map(len, captions))
        images = settings.image_input(context.bank, view_count(views_of(studies), settings.views))
        with devices.strategy().scope():
            with building(context.seed, context.precision):
                network = recipe.network(tokenizer, images)
            generator = CaptionGenerator(network, tokenizer, images, steps, config.eager)
            generator.require_room_for(settings.beam_size)
            return self._train(
                CROSS_ENTROPY,
                CaptionModel(generator, recipe.text, spellings, images.views),
                cross_entropy(generator, views_of(studies), captions, recipe.bucketed),
                recipe.optimisers(network, config.steps_per_epoch),
                config,
                dev,
                # With it, a kill in the second stage does not cost the first.
                keep_checkpoint=keep_checkpoint or recipe.self_critical is not None,
            )

    def _self_critical(
        self, stage: SelfCritical, studies: Studies, config: TrainingConfig, dev: Studies | None
    ) -> History:
        """The self-critical stage, which runs on one device.

        Its search draws dropout outside the training step, and replicas cannot share those draws.
        """
        gc.collect()  # Free the first stage's network and optimiser before these are made.
        recipe, images = self.recipe, partial(self.settings.image_input, self.context.bank)
        model = CaptionModel.load(self.folder, recipe.text, images, self.context)
        references = list(map(recipe.text.clean, captions_of(studies)))
        decoding = recipe.decoding(self.settings)
        objective = self_critical(model.generator, views_of(studies), references, decoding)
        groups = [stage.optimiser(model.generator.network)]
        return self._train(SELF_CRITICAL, model, objective, groups, config, dev)

    def _train(
        self,
        name: str,
        model: CaptionModel,
        objective: Objective,
        groups: Sequence[ParameterGroup],
        config: TrainingConfig,
        dev: Studies | None,
        keep_checkpoint: bool = False,
    ) -> History:
        history = train(
            model.generator.network,
            objective,
            groups,
            config,
            folder=self.folder,
            key=keys.checkpoint_key(self.key, name),
            name=name,
            validate=None if dev is None else partial(self._validate, model, dev),
            checkpoint_at_end=keep_checkpoint,
        )
        model.save(self.folder)
        return history

    def _validate(self, model: CaptionModel, dev: Studies, mapper: Mapper) -> dict[str, float]:
        settings, metric = self.settings, self.context.selection
        if (convention := self.recipe.text.convention) in metric.conventions:
            # Score the text that the network learns, as the original programs do.
            metric = metric.with_options(text=convention)
        decoding = self.recipe.decoding(settings)
        found = model.captions(views_of(dev), decoding, settings.keep_unknown, mapper)
        return {"dev_score": selection_score(metric, [best for best, *_ in found], dev)}

    def _within_length(self, studies: Studies) -> Studies:
        if not self.recipe.drop_long:
            return studies
        limit, clean = self.settings.max_words, self.recipe.text.clean
        kept = [study for study in studies if len(clean(study.caption or "").split()) <= limit]
        if not kept:
            raise InputError(f"Every training caption is over {limit} words. Raise max_words.")
        return kept
