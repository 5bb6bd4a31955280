"""The commonest concepts for every study: the score that needs no image."""

from collections.abc import Sequence

import numpy as np

from submission_kit.captioners.base import Captioner, Count, Labelled, Prediction, Settings
from submission_kit.concepts.base import as_prediction, rules_of, scores_empty_sets
from submission_kit.concepts.probabilities import (
    NO_CONCEPT,
    Probabilities,
    concept_counts,
    with_labels,
)
from submission_kit.datasets.dataset import Views

MOST_CONCEPTS = 30


class ConstantSettings(Settings, frozen=True):
    """The same concepts for every study.

    Attributes:
        sample: How many training studies choose the concepts.
    """

    sample: Count = 3000

    def needs_concepts(self) -> bool:
        return True


class ConstantConcepts(Captioner[ConstantSettings]):
    """As many of the commonest concepts as give the best F1 on the training studies."""

    settings_type = ConstantSettings
    task = "concepts"

    def fit(self, data: Labelled) -> None:
        # The training studies come in a seeded order, so their start is a seeded sample.
        studies = with_labels(data.train)[: self.settings.sample]
        counts, true = concept_counts(studies), [study.concepts or () for study in studies]
        empty = counts.pop(NO_CONCEPT, 0)
        commonest = list(counts)[:MOST_CONCEPTS]
        hits = np.cumsum([[name in concepts for name in commonest] for concepts in true], axis=1)
        sizes = np.add.outer([len(concepts) for concepts in true], np.arange(len(commonest)) + 1)
        if not scores_empty_sets(rules_of(self.context)):
            empty = 0
        # The sum of the studies' F1, for the empty set and for each number of concepts.
        chosen = commonest[: np.argmax([empty, *(2 * hits / sizes).sum(axis=0)])]
        self.save("caption", ";".join(chosen))
        self.save("shares", {name: counts[name] / len(studies) for name in chosen})

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        if not (self.folder / "shares.json").exists():  # Format 1 kept no probabilities.
            return [Prediction(self.load("caption", str))] * len(studies)
        return [as_prediction(self.load("shares", Probabilities))] * len(studies)
