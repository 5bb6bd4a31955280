"""Retrieval by a frozen encoder: the caption of the nearest labelled study, or several merged."""

from collections.abc import Sequence
from functools import partial

from submission_kit.captioners.base import Captioner, Labelled, Prediction
from submission_kit.captioners.retrieval.search import CaptionSearch, SearchSettings
from submission_kit.datasets.dataset import Views
from submission_kit.vision.encoders import FeatureSpec, Resize


class NeighbourSettings(SearchSettings, frozen=True):
    """Retrieval by the pooled features of one encoder.

    Attributes:
        encoder: The image encoder.
        weights: `declared`, `keras` for Keras's own file, or the path of a file.
        resize: How an image is brought to the encoder's size.
    """

    encoder: str = "DenseNet201"
    weights: str = "declared"
    resize: Resize = "nearest"

    def features(self) -> tuple[FeatureSpec, ...]:
        return (FeatureSpec(self.encoder, self.weights, self.resize),)


class Neighbours(Captioner[NeighbourSettings]):
    """Nearest neighbours under a frozen encoder. The `confidence` is the best similarity."""

    settings_type = NeighbourSettings

    @property
    def search(self) -> CaptionSearch:
        return CaptionSearch(self, partial(self.context.bank.read, self.settings.features()[0]))

    def fit(self, data: Labelled) -> None:
        self.search.fit(data)

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return self.search.predict(studies, final=final)

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        return self.search.candidates(studies, count, final=final)
