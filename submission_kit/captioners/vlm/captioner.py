"""The captioner that tunes a pretrained vision-language model, and stores only its adapter.

The modules that import Keras are imported on first use, so that listing runs stays quick.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from submission_kit import hardware
from submission_kit.captioners.base import (
    Captioner,
    Labelled,
    Prediction,
    selection_score,
    views_of,
)
from submission_kit.captioners.neural.image_input import view_count
from submission_kit.captioners.neural.refit import fit_without_refit, model_folder
from submission_kit.captioners.vlm import requirements
from submission_kit.captioners.vlm.settings import ADAPTER_FILE, VLMSettings
from submission_kit.datasets.dataset import Study, Views
from submission_kit.networks import devices
from submission_kit.networks.batching import Mapper, in_batches
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.progress import note
from submission_kit.store import keys
from submission_kit.store.cache import file_digest
from submission_kit.store.file_memo import remembered
from submission_kit.store.folders import remove_leftovers

if TYPE_CHECKING:
    from submission_kit.captioners.vlm.generation import Writer
    from submission_kit.captioners.vlm.model import AdaptedModel

STAGE = "adapter"
# Fewer are soon captioned again, so the captions of a few new images stay out of the cache.
FEWEST_STUDIES_KEPT = 100


class VLMCaptioner(Captioner[VLMSettings]):
    """Tunes an adapter. The frozen weights are loaded once, for the training and the refit."""

    settings_type = VLMSettings
    cached = True

    def fit(self, data: Labelled) -> None:
        if self.settings.refit and data.final:
            folder = fit_without_refit(self, data)
            studies = data.everything
            note(f"Training again, on all {len(studies):,} labelled studies")
            config = self._config(studies).for_refit(self.load("history", History), len(studies))
            self._train(folder, self.key(data), studies, config, dev=())
            remove_leftovers(folder)
        else:
            order = np.random.default_rng(self.context.seed).permutation(len(data.dev))
            dev = [data.dev[position] for position in order[: self.settings.dev_studies]]
            self.save("views", view_count(views_of(data.train), self.settings.views))
            config = self._config(data.train)
            self.save("history", self._train(self.folder, self.key(data), data.train, config, dev))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        with self._trained(final=final) as writer:
            texts = writer.captions(studies, mapper=self._resumable(studies, "captions", final))
        return [Prediction(text.strip()) for text in texts]

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        """The prediction, and then the distinct ones among `count - 1` samples."""
        texts = [[best.text] for best in self.predict(studies, final=final)]
        if count > 1:
            with self._trained(final=final) as writer:
                # A last batch is filled with repeats, which need not be sampled again.
                sample = cache(lambda views: writer.samples(views, count - 1, self._seed(views)))
                mapper = self._resumable(studies, f"{count - 1} samples", final)
                drawn = in_batches(lambda batch: [*map(sample, batch)], studies, "Sampling", mapper)
            for own, samples in zip(texts, drawn, strict=True):
                own.extend(filter(None, map(str.strip, samples)))
        return [list(map(Prediction, dict.fromkeys(own))) for own in texts]

    def complete(self, studies: Sequence[Views], prefix: str) -> list[Prediction]:
        with self._trained(final=True) as writer:
            endings = writer.captions(studies, prefix)
        # The model's tokens begin with their space, so it is not shown one that ends the prefix.
        spaced = not prefix[-1:].strip()
        return [Prediction(prefix + (text.lstrip() if spaced else text)) for text in endings]

    def _resumable(self, studies: Sequence[Views], kind: str, final: bool) -> Mapper:
        """A `map` that keeps each batch's texts in the cache, so that a kill does not cost them."""
        if len(studies) < FEWEST_STUDIES_KEPT:
            return map
        context, model = self.context, self.context.weights.get(self.settings.source)
        key = keys.prediction_key(
            file_digest(model_folder(self, final=final) / ADAPTER_FILE),
            model.digest if model else "",
            [kind, self.version, self.settings, context.seed, context.precision],
            [[context.bank.digests[image] for image in views] for views in studies],
        )
        return lambda work, starts: (
            remembered((key, start), (), list, partial(work, start)) for start in starts
        )

    def _config(self, studies: Sequence[Study]) -> TrainingConfig:
        settings = self.settings
        return TrainingConfig(
            len(studies),
            settings.epochs,
            settings.batch_size,
            self.context.seed,
            accumulation_steps=min(settings.passes, settings.batch_size),
        ).within(self.context.limits)

    def _train(
        self,
        folder: Path,
        key: str,
        studies: Sequence[Study],
        config: TrainingConfig,
        dev: Sequence[Study],
    ) -> History:
        settings = self.settings
        with self._loaded(training=True) as (model, writer), devices.strategy().scope():
            from submission_kit.captioners.vlm.training import adamw, caption_loss
            from submission_kit.networks.training.loop import train

            def validate(mapper: Mapper) -> dict[str, float]:
                made = list(map(Prediction, writer.captions(views_of(dev), mapper=mapper)))
                return {"dev_score": selection_score(self.context.selection, made, dev)}

            model.adapter.set_weights(model.untrained)
            backbone = model.network.backbone
            history = train(
                model.adapter,
                caption_loss(backbone, writer.conversation, studies, settings.max_tokens),
                # A refit that stops at an earlier epoch follows the schedule of the first training.
                [adamw(model.adapter, settings, settings.epochs * config.steps_per_epoch)],
                config,
                folder=folder,
                key=keys.checkpoint_key(key, STAGE),
                name=STAGE,
                validate=validate if dev else None,
            )
            model.adapter.store(folder)
        return history

    @contextmanager
    def _trained(self, *, final: bool) -> Iterator[Writer]:
        with self._loaded(training=False) as (model, writer):
            model.adapter.restore(model_folder(self, final=final))
            yield writer

    @contextmanager
    def _loaded(self, *, training: bool) -> Iterator[tuple[AdaptedModel, Writer]]:
        settings, context = self.settings, self.context
        weights = context.weights.get(settings.source)
        folder = weights.path if weights else None
        if folder:
            context.once(("vlm checked", folder), partial(self._check, folder, training))
        hardware.prepare_to_train()
        from submission_kit.captioners.vlm.conversation import Conversation
        from submission_kit.captioners.vlm.generation import Writer
        from submission_kit.captioners.vlm.model import AdaptedModel, advice_on_memory

        def new_writer() -> Writer:
            conversation = Conversation(
                model.network.backbone, model.tokenizer, settings.prompt, self.load("views", int)
            )
            return Writer(model.network, conversation, settings, context.limits.eager)

        with advice_on_memory():
            shape = (folder, settings.rank, settings.lora_layers)
            load = partial(AdaptedModel.load, *shape, context.seed, context.precision)
            model = context.once(("vlm", *shape), load)
            yield model, context.once(("vlm writer", self.folder), new_writer)

    def _check(self, folder: Path, training: bool) -> None:
        requirements.require_gemma3(folder)
        parameters = requirements.count_parameters(folder)
        needs_gpu = training and not self.settings.allow_cpu
        requirements.require_room(parameters, self.context.precision, needs_gpu=needs_gpu)

    def _seed(self, views: Views) -> list[int]:
        """A study's seed, from its images, so that other studies do not affect its samples."""
        digests = self.context.bank.digests
        return [self.context.seed, *(zlib.crc32(digests[image].encode()) for image in views)]
