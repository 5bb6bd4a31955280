"""The same training caption for every image: the score that needs no image."""

from collections.abc import Sequence

from evaluator.pairwise import constant_scores
from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Prediction,
    Settings,
    captions_of,
)
from submission_kit.datasets.dataset import Views


class ConstantSettings(Settings, frozen=True):
    sample: Count = 3000


class Constant(Captioner[ConstantSettings]):
    settings_type = ConstantSettings
    cached = True

    def fit(self, data: Labelled) -> None:
        # The training studies come in a seeded order, so their start is a seeded sample.
        references = captions_of(data.train[: self.settings.sample])
        candidates = list(dict.fromkeys(references))
        scores = constant_scores(candidates, references, self.context.metric, self.context.text)
        self.save("caption", candidates[int(scores.argmax())])

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [Prediction(self.load("caption", str))] * len(studies)
