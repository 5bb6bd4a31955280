"""One training caption for all images: the score that needs no image."""

from collections.abc import Sequence

from evaluator.errors import InputError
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
    """The caption that scores best against the other training captions.

    Attributes:
        sample: How many training captions are tried, and scored against.
    """

    sample: Count = 3000


class Constant(Captioner[ConstantSettings]):
    """The control that gives every study the same training caption."""

    settings_type = ConstantSettings
    cached = True

    def fit(self, data: Labelled) -> None:
        # The training studies come in a seeded order, so their start is a seeded sample.
        references = captions_of(data.train[: self.settings.sample])
        candidates = [text for text in dict.fromkeys(references) if text.strip()]
        if not candidates:
            raise InputError("Every training caption is empty. Check the file of captions.")
        scores = self.context.selection.constant_scores(candidates, references)
        self.save("caption", candidates[int(scores.argmax())])

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [Prediction(self.load("caption", str))] * len(studies)
