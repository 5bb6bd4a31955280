"""The protocol of concept detection: a method gives probabilities, and decoding makes the sets."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import msgspec

from evaluator.editions import ANY_CONCEPTS, EDITIONS, ConceptRules
from evaluator.formats.concept_lists import split_concepts
from submission_kit.captioners.base import (
    Captioner,
    Context,
    Labelled,
    Prediction,
    Settings,
    views_of,
)
from submission_kit.concepts.decoding import best_threshold, decoded
from submission_kit.concepts.probabilities import NO_CONCEPT, Probabilities, ranked, without_none
from submission_kit.datasets.dataset import Views

Decoding = Literal["threshold", "expected-f1"]
Threshold = Annotated[float, msgspec.Meta(gt=0, le=1)] | Literal["tuned"]


class DetectorSettings(Settings, frozen=True):
    """The settings of every concept detector.

    Attributes:
        decoding: How probabilities become a set: all concepts that reach a `threshold`, or the
            set with the best `expected-f1`.
        threshold: `tuned` takes the threshold with the best F1 on dev. A number decodes by that
            threshold, whatever `decoding` says.
    """

    decoding: Decoding = "threshold"
    threshold: Threshold = "tuned"

    prediction_only: ClassVar[tuple[str, ...]] = ("decoding", "threshold")

    def needs_concepts(self) -> bool:
        return True


class ConceptDetector[SettingsType: DetectorSettings](Captioner[SettingsType]):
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
        threshold = self._threshold()
        return [as_prediction(decoded(one, threshold)) for one in predicted]

    def _threshold(self) -> float | None:
        if self.settings.threshold != "tuned":
            return self.settings.threshold
        return self.load("threshold", float) if self.settings.decoding == "threshold" else None

    def _ranked(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        """Probabilities in falling order, of no more than the edition's server takes and scores."""
        rules, predicted = rules_of(self.context), self.probabilities(studies, final=final)
        allowed = predicted if scores_empty_sets(rules) else map(without_none, predicted)
        return [ranked(one, rules.limit) for one in allowed]


def rules_of(context: Context) -> ConceptRules:
    return EDITIONS[context.edition].concepts if context.edition else ANY_CONCEPTS


def scores_empty_sets(rules: ConceptRules) -> bool:
    """Whether a study without concepts is scored. Before 2022 it was left out."""
    return bool(rules.split(""))


def as_prediction(concepts: Probabilities) -> Prediction:
    """A decoded set. The confidence is the probability of its likeliest concept."""
    return Prediction(";".join(concepts), max(concepts.values(), default=0.0), concepts=concepts)


def concepts_of(prediction: Prediction) -> Probabilities:
    """The set that was predicted. A method that gives only a text is taken to be sure of it."""
    names = split_concepts(prediction.text) or (NO_CONCEPT,)
    return prediction.concepts or dict.fromkeys(names, 1.0)


def probabilities_of(
    method: Captioner, studies: Sequence[Views], *, final: bool
) -> list[Probabilities]:
    """A detector's probabilities before decoding, or the sets of any other method of concepts."""
    if isinstance(method, ConceptDetector):
        return method.probabilities(studies, final=final)
    return [concepts_of(prediction) for prediction in method.predict(studies, final=final)]
