"""Reranking: of anyone's candidates, the one with the best expected score under any metric."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, Self

import msgspec
import numpy as np

from evaluator.errors import InputError
from evaluator.metrics.registry import find_metric
from evaluator.user_code import is_user_code
from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Neighbour,
    Prediction,
    Rate,
    Settings,
    Whole,
    views_of,
)
from submission_kit.captioners.mbr.candidate_files import file_candidates
from submission_kit.captioners.mbr.case_matching import SAMPLE
from submission_kit.captioners.mbr.conflicts import conflicting_pairs, content_words, has_conflict
from submission_kit.captioners.mbr.consensus import LEAST_PROBABILITY
from submission_kit.captioners.mbr.corpus import Corpus, by_score, stage_name, stages
from submission_kit.captioners.mbr.neighbourhood import Neighbourhood, Similar
from submission_kit.captioners.mbr.ranking import COMMON_FEATURES, Offer, learn_weights
from submission_kit.captioners.mbr.references import DECIMALS, STUDIES_PER_BLOCK
from submission_kit.captioners.mbr.utility import AUTO, Utility
from submission_kit.captioners.retrieval import fusion
from submission_kit.datasets.dataset import Study, Views
from submission_kit.progress import note, progress
from submission_kit.store.weights import LocalFile, PretrainedModel, Source
from submission_kit.vision.encoders import FeatureSpec

STUDIES_TUNED_ON = 2000

FilePair = tuple[str, str]


class RerankSettings(Settings, frozen=True):
    """The settings of `rerank`.

    Attributes:
        members: Runs that offer candidates.
        files: Your own predictions, as a pair of files: for validation, and for test. A file may
            have several texts for an image, the best first. For several models, a table of pairs.
        neighbours: How many of the most similar labelled images offer their whole caption. At
            most `references` do.
        candidates: The most texts that are taken from each member or file for an image.
        utility: The metric to aim at, or a table of metrics and their weights. `auto` is the
            metric that the data set is selected by.
        models: For a metric of `utility`, a model to use in place of its official one.
        references: How many similar images' captions stand in for an image's own.
        confidence: The weight of a member's own confidence beside the expected utility.
        learn: Fit the weights of the ranking on dev. Otherwise only the expected utility and
            `confidence` count.
        encoders: The image encoders by which similar images are found.
    """

    members: tuple[str, ...] = ()
    files: tuple[str, ...] | dict[str, FilePair] = ()
    neighbours: Whole = 0
    candidates: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 32
    utility: str | Annotated[dict[str, Rate], msgspec.Meta(min_length=1)] = AUTO
    models: dict[str, str] | None = None
    references: Count = 64
    confidence: float = 0.0
    learn: bool = True
    encoders: fusion.EncoderNames = fusion.DEFAULT_ENCODERS

    paths: ClassVar[tuple[str, ...]] = ("encoders", "files", "models", "utility")

    def __post_init__(self) -> None:
        if any(len(pair) != 2 for pair in self.file_pairs.values()):
            raise ValueError("files must be two: the predictions for validation, and for test")
        if unused := sorted(set(self.models or ()) - set(self.utility_weights)):
            raise ValueError(f"models names {unused[0]}, which is no part of utility")
        for name in set(self.utility_weights) - {AUTO, *self.user_metrics()}:
            find_metric(name)  # A misspelt one is refused before any member is trained.

    @property
    def file_pairs(self) -> dict[str, Sequence[str]]:
        if isinstance(self.files, dict):
            return dict(self.files)
        return {"files": self.files} if self.files else {}

    @property
    def utility_weights(self) -> dict[str, float]:
        return {self.utility: 1.0} if isinstance(self.utility, str) else self.utility

    def parents(self) -> tuple[str, ...]:
        return self.members

    def features(self) -> tuple[FeatureSpec, ...]:
        return fusion.feature_specs(self.encoders)

    def sources(self) -> tuple[Source, ...]:
        files = (LocalFile(Path(name)) for pair in self.file_pairs.values() for name in pair)
        models = map(PretrainedModel, (self.models or {}).values())
        return (*super().sources(), *files, *models)

    def user_metrics(self) -> tuple[str, ...]:
        return tuple(filter(is_user_code, self.utility_weights))

    def without(self, runs: Collection[str]) -> Self | None:
        members = tuple(member for member in self.members if member not in runs)
        return msgspec.structs.replace(self, members=members) if members or self.files else None


class Rerank(Captioner[RerankSettings]):
    """Picks among its members' candidates by the score of `ranking`, which is the `confidence`."""

    settings_type = RerankSettings

    def fit(self, data: Labelled) -> None:
        settings = self.settings
        if not (settings.members or settings.files or settings.neighbours):
            raise InputError(
                "There is nothing to rerank. Name runs in `members`, or your own predictions: "
                """--set 'files=["valid.csv","test.csv"]'"""
            )
        aims = (metric.titles[metric.main] for metric, _ in self._utility.terms)
        note(f"Captions are picked by expected {' and '.join(aims)}.")
        for stage, studies in stages(data).items():
            corpus = Corpus.of(studies)
            fused = fusion.read_fused(self.context.bank, settings.features(), views_of(studies))
            fitted = Neighbourhood.fit(*fused, corpus.captions, np.array(corpus.cases))
            fitted.save(self.folder / f"{stage}.npz")
            self.save(stage, corpus)
        members = [*settings.members, *settings.file_pairs, "neighbours"]
        names = [*COMMON_FEATURES, *(f"from {member}" for member in members)]
        theta = np.pad([1.0, settings.confidence], (0, len(names) - 2))
        if settings.learn:
            theta = self._learned(data.dev[:STUDIES_TUNED_ON], theta)
        self.save("weights", list(zip(names, theta.tolist(), strict=True)))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [best for (best,) in self.candidates(studies, 1, final=final)]

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        theta = np.array([weight for _, weight in self.load("weights", list[tuple[str, float]])])
        ranked = []
        for offer, neighbours in self._offers(studies, final):
            scores = offer.scores(theta).round(DECIMALS).tolist()
            ranked.append(by_score(dict(zip(offer.texts, scores, strict=True)), neighbours)[:count])
        return ranked

    def complete(self, studies: Sequence[Views], prefix: str) -> list[Prediction] | None:
        """The continuations by the first member that can continue a text."""
        completions = (member.complete(studies, prefix) for member in self.parents.values())
        return next((found for found in completions if found is not None), None)

    @cached_property
    def _utility(self) -> Utility:
        settings = self.settings
        return Utility.named(settings.utility_weights, settings.models or {}, self.context)

    def _learned(self, dev: Sequence[Study], start: np.ndarray) -> np.ndarray:
        offers = [offer for offer, _ in self._offers(views_of(dev), final=False)]
        utility = self._utility.within(self.load(stage_name(False), Corpus).captions)
        utilities = [
            utility.pairwise(offer.texts, [study.caption or ""])[:, 0]
            for offer, study in zip(offers, dev, strict=True)
        ]
        return learn_weights(offers, utilities, start)

    def _offers(
        self, studies: Sequence[Views], final: bool
    ) -> Iterator[tuple[Offer, tuple[Neighbour, ...]]]:
        settings, stage = self.settings, stage_name(final)
        corpus, model = self.load(stage, Corpus), Neighbourhood.load(self.folder / f"{stage}.npz")
        utility, offered = self._utility.within(corpus.captions), self._offered(studies, final)
        conflicts = conflicting_pairs(corpus.captions[:SAMPLE])
        with progress("Reranking", len(studies)) as advance:
            for start in range(0, len(studies), STUDIES_PER_BLOCK):
                block = studies[start : start + STUDIES_PER_BLOCK]
                vectors, _ = fusion.read_fused(
                    self.context.bank, settings.features(), block, model.centre
                )
                similar = model.similar(vectors, settings.references)
                images = [
                    [
                        *(member[start + image] for member in offered),
                        self._whole_captions(similar, image, corpus, conflicts),
                    ]
                    for image in range(len(block))
                ]
                utility.prepare(
                    [found.text for lists in images for member in lists for found in member]
                    + [corpus.captions[row] for row in np.unique(similar.rows)]
                )
                for image, lists in enumerate(images):
                    offer = Offer.of(lists, similar, image, corpus, utility)
                    yield offer, corpus.neighbours(similar.matches, image)
                    advance(1)

    def _offered(self, studies: Sequence[Views], final: bool) -> list[list[list[Prediction]]]:
        """The candidates, by member and then by study."""
        count, ids = self.settings.candidates, self.context.ids
        files = [Path(pair[final]) for pair in self.settings.file_pairs.values()]
        offered = [run.candidates(studies, count, final=final) for run in self.parents.values()]
        offered += [file_candidates(path, studies, ids, final=final) for path in files]
        return [[texts[:count] for texts in member] for member in offered]

    def _whole_captions(
        self, similar: Similar, image: int, corpus: Corpus, conflicts: set[tuple[str, str]]
    ) -> list[Prediction]:
        """The captions that the image may share, and the consistent ones of similar images."""
        if not self.settings.neighbours:
            return []
        likely = similar.matches.rows[image][
            similar.matches.probabilities[image] > LEAST_PROBABILITY
        ]
        near = [corpus.captions[row] for row in similar.rows[image][: self.settings.neighbours]]
        consistent = [text for text in near if not has_conflict(content_words(text), conflicts)]
        shared = [corpus.captions[row] for row in likely]
        return list(map(Prediction, shared + consistent or near))
