"""The protocol of concept detection: a method gives probabilities, and decoding makes the sets."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, TypeVar

import msgspec

from evaluator.editions import EDITIONS
from submission_kit.captioners.base import Captioner, Labelled, Prediction, Settings, views_of
from submission_kit.concepts.decoding import best_threshold, by_expected_f1, by_threshold
from submission_kit.concepts.probabilities import Probabilities, ranked
from submission_kit.datasets.dataset import Views

Decoding = Literal["threshold", "expected-f1"]
Threshold = Annotated[float, msgspec.Meta(gt=0, le=1)] | Literal["tuned"]


class DetectorSettings(Settings, frozen=True):
    """What every concept detector can be told.

    Attributes:
        decoding: How probabilities become a set: all concepts that reach a `threshold`, or the
            set with the best `expected-f1`.
        threshold: The least probability that decoding by a threshold accepts. `tuned` takes the
            one with the best F1 on dev.
    """

    decoding: Decoding = "threshold"
    threshold: Threshold = "tuned"

    prediction_only: ClassVar[tuple[str, ...]] = ("decoding", "threshold")

    def __post_init__(self) -> None:
        if self.threshold != "tuned" and self.decoding != "threshold":
            raise ValueError('a threshold needs decoding="threshold"')

    def needs_concepts(self) -> bool:
        return True


SettingsType = TypeVar("SettingsType", bound=DetectorSettings)


class ConceptDetector(Captioner[SettingsType]):
    """A method of concept detection. A subclass writes `learn` and `probabilities`."""

    settings_type: ClassVar[type[Settings]] = DetectorSettings
    task = "concepts"

    @abstractmethod
    def learn(self, data: Labelled) -> None:
        """Learn from `data`, and write the result to `folder`."""

    @abstractmethod
    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        """Each study's likeliest concepts. Only if `final` may labels outside `train` count."""

    def fit(self, data: Labelled) -> None:
        self.learn(data)
        # Tuned whatever the settings say, so that another decoding needs no new fit.
        dev = [study for study in data.dev if study.concepts]
        predicted = self._ranked(views_of(dev), final=False) if dev else []
        self.save("threshold", best_threshold(predicted, dev)[0] if dev else 0.5)

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        predicted = self._ranked(studies, final=final) if studies else []
        if self.settings.decoding == "expected-f1":
            return [as_prediction(by_expected_f1(one)) for one in predicted]
        given = self.settings.threshold
        threshold = self.load("threshold", float) if given == "tuned" else given
        return [as_prediction(by_threshold(one, threshold)) for one in predicted]

    def _ranked(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        """Probabilities in falling order, and no more of them than the edition's server takes."""
        edition = self.context.edition
        limit = EDITIONS[edition].concepts.limit if edition else None
        return [ranked(one, limit) for one in self.probabilities(studies, final=final)]


def as_prediction(concepts: Probabilities) -> Prediction:
    """A decoded set. The confidence is the probability of its likeliest concept."""
    return Prediction(";".join(concepts), max(concepts.values(), default=0.0), concepts=concepts)
