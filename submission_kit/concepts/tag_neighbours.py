"""Retrieval by an encoder that has been fine-tuned to tell concepts."""

from collections.abc import Sequence
from typing import Any

from submission_kit.captioners.base import Captioner, Labelled, Prediction
from submission_kit.captioners.retrieval.neighbours import Neighbours, NeighbourSettings
from submission_kit.concepts.tagger import Tagger, TaggerSettings
from submission_kit.datasets.dataset import Views
from submission_kit.networks.training.config import History


class TagNeighbours(Captioner[TaggerSettings]):
    settings_type = TaggerSettings

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.tagger = Tagger(self.settings, self.context, self.folder / "tagger", {})
        spec = self.tagger.spec
        search = NeighbourSettings(encoder=spec.encoder, weights=spec.weights, resize=spec.resize)
        self.search = Neighbours(search, self.context, self.folder, {})

    def fit(self, data: Labelled) -> None:
        self.tagger.fit_once(data)
        self.save("history", self.tagger.load("history", History))
        self.search.fit(data)

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return self.search.predict(studies, final=final)
