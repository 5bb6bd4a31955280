"""The captioner that trains a network on images and captions. A recipe says which, and how.

The modules that import Keras are imported on first use, so that listing runs stays quick.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from submission_kit import hardware
from submission_kit.captioners.base import Captioner, Labelled, Prediction, captions_of, views_of
from submission_kit.captioners.neural.refit import fit_without_refit, model_folder
from submission_kit.captioners.neural.settings import WIDEST_BEAM, NetworkSettings
from submission_kit.datasets.dataset import Study, Views
from submission_kit.networks.training.config import History

if TYPE_CHECKING:
    from submission_kit.captioners.neural.model import CaptionModel
    from submission_kit.captioners.neural.recipe import Recipe
    from submission_kit.captioners.neural.trainer import Trainer


class NeuralCaptioner[SettingsType: NetworkSettings](Captioner[SettingsType]):
    """A method that trains a network. A subclass names its settings and writes `new_recipe`."""

    cached = True

    @abstractmethod
    def new_recipe(self) -> Recipe:
        """The network and its training. Keras has been started, and may be imported here."""

    @cached_property
    def recipe(self) -> Recipe:
        hardware.prepare()
        return self.new_recipe()

    def fit(self, data: Labelled) -> None:
        if self.settings.refit and data.final:
            folder = fit_without_refit(self, data)
            self._trainer(folder, data).refit(data, self.load("stages", dict[str, History]))
        else:
            self.train(data)

    def train(self, data: Labelled, *, keep_checkpoint: bool = False) -> None:
        """Train on `data.train`, and choose the epoch on `data.dev`."""
        stages = self._trainer(self.folder, data).fit(data, keep_checkpoint)
        epochs = (row for history in stages.values() for row in history)
        self.save("stages", stages)
        self.save("history", [row | {"epoch": number} for number, row in enumerate(epochs, 1)])

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [best for best, *_ in self.candidates(studies, 1, final=final)]

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        """The best captions of the beam, which is widened if it holds fewer than `count`."""
        model = self.model(final=final)
        count = min(count, WIDEST_BEAM, model.generator.tokenizer.size - 1)
        wide = msgspec.structs.replace(self.settings, beam_size=max(self.settings.beam_size, count))
        return model.captions(studies, self.recipe.decoding(wide, count), wide.keep_unknown)

    def complete(self, studies: Sequence[Views], prefix: str) -> list[Prediction]:
        return self.model(final=True).complete(studies, prefix, self.recipe.decoding(self.settings))

    def measure(self, studies: Sequence[Study]) -> dict[str, float]:
        model = self.model(final=False)
        accuracy = model.next_word_accuracy(
            views_of(studies), captions_of(studies), self.settings.max_length
        )
        return {"next_word_accuracy": accuracy}

    def model(self, *, final: bool) -> CaptionModel:
        """The trained network, which is read from its folder once."""
        recipe, folder = self.recipe, model_folder(self, final=final)
        from submission_kit.captioners.neural.model import CaptionModel

        images = partial(self.settings.image_input, self.context.bank)
        load = partial(CaptionModel.load, folder, recipe.text, images, self.context)
        return self.context.once((self, folder), load)

    def _trainer(self, folder: Path, data: Labelled) -> Trainer:
        hardware.prepare_to_train()
        from submission_kit.captioners.neural.trainer import Trainer

        key = self.key(data, without=(*self.settings.prediction_only, "epochs"))
        return Trainer(self.recipe, self.settings.for_training(), self.context, folder, key)
