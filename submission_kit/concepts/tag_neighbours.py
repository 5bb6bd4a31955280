"""Retrieval by an encoder that has been fine-tuned to tell concepts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import msgspec

from submission_kit.captioners.base import Captioner, Labelled, Prediction, Rate, fit_here
from submission_kit.captioners.neural.refit import REFIT_FOLDER, model_folder
from submission_kit.captioners.retrieval.neighbours import Neighbours, NeighbourSettings
from submission_kit.concepts.tagger import Tagger, TaggerSettings
from submission_kit.datasets.dataset import Views
from submission_kit.networks.training.config import History


class TagNeighbourSettings(TaggerSettings, frozen=True):
    """A tagger's settings, with the recipe of TagCXN (Kougia et al. 2019) as their defaults."""

    encoder_rate_share: Rate = 1.0
    head_first: bool = False
    batch_statistics: Literal["frozen", "updated"] = "updated"
    choose_by: Literal["f1", "loss"] = "loss"


class TagNeighbours(Captioner[TagNeighbourSettings]):
    """The caption of the nearest study, by the features of a tagger's encoder."""

    settings_type = TagNeighbourSettings

    @cached_property
    def tagger(self) -> Tagger:
        # A key lists what differs from the defaults, so the tagger needs its own type of settings.
        settings = TaggerSettings(**msgspec.structs.asdict(self.settings))
        return Tagger(settings, self.context, self.folder / "tagger", {})

    def fit(self, data: Labelled) -> None:
        self.context.fit(self.tagger, data)
        self.save("history", self.tagger.load("history", History))
        fit_here(self._search(final=False), data)
        if self.settings.refit and data.final:  # Another encoder needs an index of its own.
            (self.folder / REFIT_FOLDER).mkdir(exist_ok=True)
            fit_here(self._search(final=True), data)

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return self._search(final=final).predict(studies, final=final)

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        return self._search(final=final).candidates(studies, count, final=final)

    def _search(self, *, final: bool) -> Neighbours:
        spec = self.tagger.trained_spec(final=final)
        settings = NeighbourSettings(encoder=spec.encoder, weights=spec.weights, resize=spec.resize)
        return Neighbours(settings, self.context, model_folder(self, final=final), {})
