"""What `consensus` and `word-list` share: fit a belief, propose texts, and take the best bet."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, TypeVar

import msgspec
import numpy as np

from evaluator.errors import InputError
from evaluator.metrics.pairwise import pairwise_scores
from evaluator.scoring import TOKENIZERS, score
from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Neighbour,
    Prediction,
    Settings,
    by_row,
    captions_of,
    views_of,
)
from submission_kit.captioners.mbr.lexicon import Lexicon
from submission_kit.captioners.mbr.neighbourhood import (
    MOST_STUDIES_MATCHED_IN_FULL,
    POOL,
    Belief,
    Neighbourhood,
    centre_of,
    fit_smoother,
    fused,
    held_out_blends,
)
from submission_kit.captioners.sentences import comparable
from submission_kit.datasets.dataset import Views
from submission_kit.datasets.splits import case_groups
from submission_kit.vision.encoders import FeatureSpec

RIDGES = (0.3, 1.0, 3.0, 10.0)
STUDIES_TUNED_ON = 1500
STUDIES_PER_BLOCK = 1000
# Values this close count as a tie, which the earlier one wins. Rounding errors are far smaller.
DECIMALS = 9


class BelievingSettings(Settings, frozen=True):
    """Attributes:
    metric: the score to aim at. `auto` is the data set's, or ROUGE-1 where that is COCO's.
    minimum_count: in how many captions a token must occur to be predicted.
    """

    encoders: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = (
        "DenseNet121",
        "DenseNet201",
        "DINOv2",
    )
    metric: Literal["auto", "imageclef", "imageclef-2022", "rouge-1"] = "auto"
    minimum_count: Count = 4

    def features(self) -> tuple[FeatureSpec, ...]:
        # The CNNs are resized as in the thesis's runs, whose cached features then serve here too.
        return tuple(
            FeatureSpec(name, resize="bicubic" if name == "DINOv2" else "nearest")
            for name in self.encoders
        )


class Known(msgspec.Struct, dict=True):
    """The labelled studies of one fit."""

    ids: list[str]
    captions: list[str]
    cases: list[int]
    metric: str
    minimum_count: int

    @cached_property
    def pool(self) -> list[str]:
        return self.captions[:POOL]

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.pool, self.metric, self.minimum_count)

    @cached_property
    def marks(self) -> np.ndarray:
        return self.lexicon.marks(self.pool)


class Proposal(NamedTuple):
    """A text, and the labelled studies that it was copied from."""

    text: str
    sources: tuple[int, ...] = ()


SettingsType = TypeVar("SettingsType", bound=BelievingSettings)


class Believing(Captioner[SettingsType]):
    """Tunes by leaving out whole cases of `train`. For `final` it is refitted on all studies."""

    def tune(self, known: Known, chances: np.ndarray) -> None:
        """Choose what is the method's own, given each study's held-out chance of each label."""

    def prepare(self, stage: str, known: Known, neighbourhood: Neighbourhood) -> None:
        """Save whatever `proposer` needs of one fit."""

    @abstractmethod
    def proposer(self, stage: str, known: Known) -> Callable[[Belief], list[list[Proposal]]]:
        """The function that gives, for each image of a belief, the texts worth considering."""

    def fit(self, data: Labelled) -> None:
        studies, trained = data.everything, len(data.train)
        features, cases = self._features(views_of(studies)), case_groups(studies)
        ids, captions = [study.id for study in studies], captions_of(studies)
        metric = self.context.metric if self.settings.metric == "auto" else self.settings.metric
        metric = metric if metric in TOKENIZERS else "rouge-1"
        numbers: dict[object, int] = {}
        wording = np.array(
            [numbers.setdefault(comparable(text), len(numbers)) for text in captions]
        )

        def first(count: int) -> tuple[Known, list[np.ndarray]]:
            least = self.settings.minimum_count
            known = Known(ids[:count], captions[:count], cases[:count], metric, least)
            return known, [matrix[:count] for matrix in features]

        ridge = self._tuned_ridge(*first(min(trained, STUDIES_TUNED_ON)))
        # Alike for both stages, so that the dev score is that of the method which captions test.
        narrow = len(studies) > MOST_STUDIES_MATCHED_IN_FULL
        for stage, count in {"train": trained, "final": len(studies)}.items():
            known, seen = first(count)
            shared, key = self.context.shared, (self.settings.encoders, stage, ridge)
            if key not in shared:
                groups = np.array(known.cases)
                shared[key] = Neighbourhood.fit(seen, wording[:count], groups, ridge, narrow)
            fitted = shared[key]
            fitted.save(self.folder / f"{stage}.npz")
            self.save(stage, known)
            self.prepare(stage, known, fitted)

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        stage = "final" if final else "train"
        known = self.load(stage, Known)
        neighbourhood = Neighbourhood.load(self.folder / f"{stage}.npz")
        propose, predictions = self.proposer(stage, known), []
        for start in range(0, len(studies), STUDIES_PER_BLOCK):
            belief = neighbourhood.believe(
                self._features(studies[start : start + STUDIES_PER_BLOCK])
            )
            predictions += _best_bets(propose(belief), belief, known)
        return predictions

    def _features(self, studies: Sequence[Views]) -> list[np.ndarray]:
        """One matrix per encoder. A study's views are averaged."""
        images = [image for views in studies for image in views]
        counts = np.array([len(views) for views in studies])
        matrices = (self.context.bank.read(spec, images) for spec in self.settings.features())
        if len(images) == len(studies):
            return list(matrices)
        sums = (np.add.reduceat(matrix, np.cumsum(counts) - counts) for matrix in matrices)
        return [matrix / counts[:, None].astype(np.float32) for matrix in sums]

    def _tuned_ridge(self, known: Known, features: list[np.ndarray]) -> float:
        if not known.lexicon.tokens:
            raise InputError("The training captions hold no word that the metric counts.")
        pool, cases = fused(features, centre_of(features)), np.array(known.cases)
        chances = {
            ridge: held_out_blends(fit_smoother(pool, cases, ridge), cases) @ known.marks
            for ridge in RIDGES
        }
        best = min(RIDGES, key=lambda ridge: float(np.square(chances[ridge] - known.marks).sum()))
        self.tune(known, chances[best])
        return best


def scores_if_new(proposals: Sequence[Proposal], known: Known) -> np.ndarray:
    """`[proposal, pool study]`: the score if the image's caption is a new one like that study's."""
    scores = pairwise_scores([proposal.text for proposal in proposals], known.pool, known.metric)
    cases = np.array(known.cases)
    for row, proposal in zip(scores, proposals, strict=True):
        # A text scores well against the case that it came from, which says nothing of a new one.
        own = (cases[: len(row)] == cases[list(proposal.sources), None]).any(axis=0)
        row[own] = row[~own].sum() / max(1, (~own).sum())
    return scores


def _best_bets(proposals: list[list[Proposal]], belief: Belief, known: Known) -> list[Prediction]:
    """For each image, the proposal with the best expected score: minimum Bayes risk."""
    pairs = [(image, proposal) for image, offered in enumerate(proposals) for proposal in offered]
    distinct = list(dict.fromkeys(proposal for _, proposal in pairs))
    if_new = dict(zip(distinct, scores_if_new(distinct, known), strict=True))
    texts = [proposal.text for image, proposal in pairs for _ in belief.rows[image]]
    references = [known.captions[row] for image, _ in pairs for row in belief.rows[image]]
    if_shared = paired_scores(texts, references, known.metric).reshape(len(pairs), -1)

    best: dict[int, tuple[float, str]] = {}
    novelty = belief.novelty
    for (image, proposal), shared in zip(pairs, if_shared, strict=True):
        new = belief.blend[image] @ if_new[proposal]
        expected = round(float(belief.shares[image] @ shared + novelty[image] * new), DECIMALS)
        if image not in best or expected > best[image][0]:
            best[image] = (expected, proposal.text)
    return [
        Prediction(text, expected, tuple(map(Neighbour, [known.ids[row] for row in rows], near)))
        for (expected, text), rows, near in zip(
            best.values(), belief.rows, belief.similarities.tolist(), strict=True
        )
    ]


def paired_scores(texts: Sequence[str], references: Sequence[str], metric: str) -> np.ndarray:
    (scores,) = score(by_row(texts), by_row(references), metric).per_image.values()
    return scores
