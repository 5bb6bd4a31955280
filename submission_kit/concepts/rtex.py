"""RTEx (Kougia et al. 2021): rank studies by abnormality, tag them, and retrieve by the tags."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated

import msgspec

from submission_kit.captioners.base import Captioner, Labelled, Prediction, views_of
from submission_kit.captioners.retrieval.neighbours import NeighbourSettings
from submission_kit.captioners.retrieval.search import CaptionSearch
from submission_kit.concepts.base import concepts_of, probabilities_of
from submission_kit.concepts.decoding import decoded
from submission_kit.concepts.probabilities import NO_CONCEPT, Probabilities, ranked, without_none
from submission_kit.datasets.dataset import Study, Views


class RTExSettings(NeighbourSettings, frozen=True):
    """The caption of the nearest study among those that have exactly the predicted tags.

    Attributes:
        tagger: The concept run that predicts the tags.
        ranker: The concept run whose probability of any tag at all ranks studies by abnormality.
            That probability is each prediction's confidence.
        least_normal_share: Studies are ranked only if this share of the training studies is
            normal, which means without tags. Fewer are taken for gaps in the labels.
    """

    encoder: str = "DenseNet121"
    tagger: str = "concepts"
    ranker: str = "concepts"
    least_normal_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.1

    def parents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.tagger, self.ranker)))

    def concept_parents(self) -> tuple[str, ...]:
        return self.parents()

    def needs_concepts(self) -> bool:
        return True


class RTEx(Captioner[RTExSettings]):
    """Retrieves a caption from the labelled studies that have the predicted tags."""

    settings_type = RTExSettings

    @property
    def search(self) -> CaptionSearch:
        return CaptionSearch(self, partial(self.context.bank.read, self.settings.features()[0]))

    def fit(self, data: Labelled) -> None:
        self.search.fit(data, [_group(study.concepts) for study in data.everything])
        normal = [not study.concepts for study in data.train if study.concepts is not None]
        self.save("ranks", sum(normal) >= self.settings.least_normal_share * len(normal))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [offered[0] for offered in self.candidates(studies, 1, final=final)]

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        tagged = self.parents[self.settings.tagger].predict(studies, final=final)
        tags = [without_none(concepts_of(prediction)) for prediction in tagged]
        judged = self._judged(studies, final)
        if judged:
            tags = list(map(_findings, tags, judged, strict=True))
        offers = self.search.candidates(studies, count, final=final, groups=list(map(_group, tags)))
        return [
            [
                msgspec.structs.replace(
                    offer,
                    concepts=tags[row],
                    confidence=_abnormality(judged[row]) if judged else offer.confidence,
                )
                for offer in offered
            ]
            for row, offered in enumerate(offers)
        ]

    def measure(self, studies: Sequence[Study]) -> dict[str, float]:
        """How well abnormal studies are ranked first: the area under the ROC curve."""
        from sklearn.metrics import roc_auc_score

        indexed = [study for study in studies if study.concepts is not None]
        abnormal = [bool(study.concepts) for study in indexed]
        judged = self._judged(views_of(indexed), final=False) if len(set(abnormal)) > 1 else []
        if not judged:
            return {}
        return {"abnormality_auc": roc_auc_score(abnormal, list(map(_abnormality, judged)))}

    def _judged(self, studies: Sequence[Views], final: bool) -> list[Probabilities]:
        """The ranker's probabilities, or nothing if this data set has no normal studies."""
        ranker = self.parents[self.settings.ranker]
        return probabilities_of(ranker, studies, final=final) if self.load("ranks", bool) else []


def _abnormality(probabilities: Probabilities) -> float:
    return 1 - probabilities.get(NO_CONCEPT, 0)


def _findings(tags: Probabilities, judged: Probabilities) -> Probabilities:
    """The ranker has the last word: a normal study has no tags, and an abnormal one has some."""
    if _abnormality(judged) <= 0.5:
        return {}
    return tags or decoded(ranked(without_none(judged)))


def _group(tags: Iterable[str] | None) -> str:
    """The search group of a set of tags. No query asks for that of an untagged study."""
    return ";" if tags is None else ";".join(sorted(tags))
