"""The part that `consensus` and `word-list` share: the expected score of a text for an image.

    E[u(c, y) | x] = sum_y p(y | x) u(c, y)

Here u is the metric, c a candidate, and p the distribution of `posterior`. To return the candidate
for which this is highest is minimum Bayes risk decoding (Kumar and Byrne 2004).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Annotated, Literal, NamedTuple, Self

import msgspec
import numpy as np

from evaluator.metrics.base import Metric
from evaluator.metrics.registry import find_metric
from submission_kit.captioners.base import (
    Captioner,
    Context,
    Count,
    Prediction,
    Rate,
    Settings,
    views_of,
)
from submission_kit.captioners.mbr.case_matching import SAMPLE, CaseMatcher, Whitening
from submission_kit.captioners.mbr.corpus import Corpus, by_score
from submission_kit.captioners.mbr.posterior import PoolRegression, Posterior, PosteriorModel
from submission_kit.captioners.mbr.vocabulary import TokenVocabulary
from submission_kit.captioners.retrieval import fusion
from submission_kit.datasets.dataset import Study, Views
from submission_kit.progress import note
from submission_kit.vision.encoders import FeatureSpec

STUDIES_TUNED_ON = 1500
STUDIES_PER_BLOCK = 1000
# Values this close count as a tie, which the earlier one wins. Rounding errors are far smaller.
DECIMALS = 9


class ReferenceSettings(Settings, frozen=True):
    """How an image's reference caption is estimated.

    Attributes:
        encoders: The image encoders, whose features are joined with equal weight.
        metric: The score to aim at. `auto` is the data set's if that counts shared tokens, and
            otherwise ROUGE-1, which the run then says.
        minimum_count: In how many captions a token must occur to be predicted.
        pool: How many labelled captions, a seeded sample, stand in for a new caption.
        ridges: The regression's penalties to try. The best on held-out cases is taken.
        sharpness: The higher, the more the regression relies on the most similar images.
        whitened_components: How many principal components of the features are weakened before
            looking for images of the same case. They show modality and anatomy, not the patient.
        narrow_above: Above this many labelled studies, cases are matched on `kept_components`.
        kept_components: The principal components that a large set is matched on.
    """

    encoders: fusion.EncoderNames = fusion.DEFAULT_ENCODERS
    metric: Literal["auto", "imageclef", "imageclef-2022", "rouge-1"] = "auto"
    minimum_count: Count = 4
    pool: Annotated[int, msgspec.Meta(ge=2, le=10_000)] = 3500
    ridges: Annotated[tuple[Rate, ...], msgspec.Meta(min_length=1)] = (0.3, 1.0, 3.0, 10.0)
    sharpness: Rate = 3.0
    whitened_components: Count = 48
    narrow_above: Count = 120_000
    kept_components: Count = 768

    def features(self) -> tuple[FeatureSpec, ...]:
        return fusion.feature_specs(self.encoders)

    def aim(self, context: Context) -> Metric:
        if self.metric != "auto":
            return find_metric(self.metric)
        return context.selection if context.selection.tokenize else find_metric("rouge-1")


class Candidate(NamedTuple):
    """A text, and the labelled studies that it was copied from."""

    text: str
    sources: tuple[int, ...] = ()


class HeldOut(NamedTuple):
    """The best ridge, and each caption's token probabilities under it with its case left out."""

    ridge: float
    captions: list[str]
    probabilities: np.ndarray


def cross_validate(
    studies: Sequence[Study], settings: ReferenceSettings, context: Context
) -> HeldOut:
    """Choose the ridge under which the tokens of held-out cases have the least squared error."""
    metric, studies = settings.aim(context), studies[: min(STUDIES_TUNED_ON, settings.pool)]
    if settings.metric == "auto" and metric is not context.selection:
        note(f"Aiming at {metric.name}, since {context.selection.name} is no overlap of tokens.")
    corpus = Corpus.of(studies)
    vectors, _ = fusion.read_fused(context.bank, settings.features(), views_of(studies))
    vocabulary = TokenVocabulary(corpus.captions, metric, settings.minimum_count)
    cases, tokens = np.array(corpus.cases), vocabulary.multi_hot(corpus.captions)

    def held_out(ridge: float) -> HeldOut:
        regression = PoolRegression.fit(vectors, cases, ridge, settings.sharpness)
        return HeldOut(ridge, corpus.captions, regression.held_out_weights(cases) @ tokens)

    trials = map(held_out, settings.ridges)
    return min(trials, key=lambda trial: float(np.square(trial.probabilities - tokens).sum()))


@dataclass(frozen=True)
class References:
    """One fit: the labelled captions, and the model that weighs them for an image."""

    corpus: Corpus
    model: PosteriorModel
    settings: ReferenceSettings
    context: Context

    @classmethod
    def fit(
        cls, owner: Captioner, stage: str, studies: Sequence[Study], ridge: float, labelled: int
    ) -> Self:
        """Fit, and store in the owner's folder. `labelled` counts the studies of the last stage."""
        settings, context, corpus = owner.settings, owner.context, Corpus.of(studies)
        # Alike for both stages, so that the dev score is that of the method which captions test.
        kept = settings.kept_components if labelled > settings.narrow_above else None

        def fitted() -> PosteriorModel:
            vectors, centre = fusion.read_fused(
                context.bank, settings.features(), views_of(studies)
            )
            cases, pool = np.array(corpus.cases), slice(settings.pool)
            whitening = Whitening.fit(vectors[:SAMPLE], settings.whitened_components, kept)
            return PosteriorModel(
                centre,
                CaseMatcher.fit(vectors, corpus.captions, cases, whitening),
                PoolRegression.fit(vectors[pool], cases[pool], ridge, settings.sharpness),
            )

        shared = tuple(getattr(settings, name) for name in ReferenceSettings.__struct_fields__)
        model = context.once((PosteriorModel, stage, ridge, shared), fitted)
        model.save(owner.folder / f"{stage}.npz")
        owner.save(stage, corpus)
        return cls(corpus, model, settings, context)

    @classmethod
    def load(cls, owner: Captioner, stage: str) -> Self:
        model = PosteriorModel.load(owner.folder / f"{stage}.npz")
        return cls(owner.load(stage, Corpus), model, owner.settings, owner.context)

    @property
    def metric(self) -> Metric:
        return self.settings.aim(self.context)

    @property
    def pool(self) -> list[str]:
        return self.corpus.captions[: len(self.model.regression.pool)]

    def posteriors(self, studies: Sequence[Views]) -> Iterator[Posterior]:
        """The studies' posteriors in blocks, in float64 so that batching changes no result."""
        for block in batched(studies, STUDIES_PER_BLOCK):
            features = fusion.study_features(self.context.bank, self.settings.features(), block)
            precise = [matrix.astype(np.float64) for matrix in features]
            yield self.model.posterior(fusion.fused(precise, self.model.centre))

    def scores_if_new(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """`[candidate, pool study]`: the score if the image has a new caption like that study's."""
        scores = self.metric.pairwise([candidate.text for candidate in candidates], self.pool)
        cases = np.array(self.corpus.cases)
        for row, candidate in zip(scores, candidates, strict=True):
            # A text scores well against the case that it came from, which says nothing of others.
            own = (cases[: len(row)] == cases[list(candidate.sources), None]).any(axis=0)
            row[own] = row[~own].sum() / max(1, (~own).sum())
        return scores

    def ranked(self, offers: list[list[Candidate]], posterior: Posterior) -> list[list[Prediction]]:
        """Each image's distinct candidates, by falling expected score: their `confidence`."""
        matches, novelty = posterior.matches, posterior.matches.novelty
        pairs = [(image, candidate) for image, offer in enumerate(offers) for candidate in offer]
        distinct = list(dict.fromkeys(candidate for _, candidate in pairs))
        if_new = dict(zip(distinct, self.scores_if_new(distinct), strict=True))
        texts = [candidate.text for image, candidate in pairs for _ in matches.rows[image]]
        shared = [self.corpus.captions[row] for image, _ in pairs for row in matches.rows[image]]
        if_shared = self.metric.measure_main(texts, shared).per_image.reshape(len(pairs), -1)

        expected: list[dict[str, float]] = [{} for _ in offers]
        for (image, candidate), scores in zip(pairs, if_shared, strict=True):
            new = novelty[image] * (posterior.weights[image] @ if_new[candidate])
            value = round(float(matches.probabilities[image] @ scores + new), DECIMALS)
            expected[image][candidate.text] = max(value, expected[image].get(candidate.text, value))
        return [
            by_score(values, self.corpus.neighbours(matches, image))
            for image, values in enumerate(expected)
        ]
