"""One training caption, or the commonest concepts, for all: the score that needs no image."""

from collections import Counter
from collections.abc import Sequence

from evaluator.metrics.pairwise import constant_scores
from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Prediction,
    Settings,
    captions_of,
)
from submission_kit.datasets.dataset import Views

MOST_CONCEPTS = 30


class ConstantSettings(Settings, frozen=True):
    sample: Count = 3000


class Constant(Captioner[ConstantSettings]):
    settings_type = ConstantSettings
    cached = True

    def fit(self, data: Labelled) -> None:
        # The training studies come in a seeded order, so their start is a seeded sample.
        references = captions_of(data.train[: self.settings.sample])
        concepts = self.context.metric == "concepts"
        candidates = _commonest(references) if concepts else list(dict.fromkeys(references))
        scores = constant_scores(candidates, references, self.context.metric, self.context.text)
        self.save("caption", candidates[int(scores.argmax())])

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [Prediction(self.load("caption", str))] * len(studies)


def _commonest(references: Sequence[str]) -> list[str]:
    """The commonest concept, the two commonest, and so on."""
    counts = Counter(name for listed in references for name in listed.split(";") if name)
    names = sorted(counts, key=lambda name: (-counts[name], name))[:MOST_CONCEPTS]
    return [";".join(names[: last + 1]) for last in range(len(names))]
