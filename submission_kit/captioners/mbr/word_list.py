"""The likeliest words for an image, after the 2021 winners (Castro et al.). Not for reading."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, get_args

import msgspec
import numpy as np

from evaluator.metrics.base import Metric
from submission_kit.captioners.base import Captioner, Count, Labelled, Prediction
from submission_kit.captioners.mbr.corpus import stage_name, stages
from submission_kit.captioners.mbr.references import (
    DECIMALS,
    Candidate,
    HeldOut,
    References,
    ReferenceSettings,
    cross_validate,
)
from submission_kit.captioners.mbr.vocabulary import TokenVocabulary
from submission_kit.datasets.dataset import Views

Order = Literal["apart", "likelihood", "position"]

LENGTHS = (4, 6, 8, 11, 14, 17, 20, 23, 26, 30, 34, 39, 45, 52, 60, 72)


class WordListSettings(ReferenceSettings, frozen=True):
    """The settings of `word-list`.

    Attributes:
        blind: Write one list for all images. This is the control for what the images add.
        lengths: The numbers of words to try. The best on held-out cases is taken.
    """

    blind: bool = False
    lengths: Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)] = LENGTHS


class Tuning(msgspec.Struct):
    """How many words a list has, and how they are ordered."""

    length: int
    order: Order


class WordList(Captioner[WordListSettings]):
    """Writes the tokens t with the highest P(t | x) = sum_y p(y | x) [t in y]."""

    settings_type = WordListSettings
    readable = False

    def fit(self, data: Labelled) -> None:
        held_out = cross_validate(data.train, self.settings, self.context)
        self.save("tuning", self._tuned(held_out))
        for stage, studies in stages(data).items():
            References.fit(self, stage, studies, held_out.ridge, len(data.everything))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        references, tuning = References.load(self, stage_name(final)), self.load("tuning", Tuning)
        writer = ListWriter(references.pool, references.metric, self.settings)
        predictions = []
        for posterior in references.posteriors(studies):
            matches = posterior.matches
            probabilities = matches.novelty[:, None] * (posterior.weights @ writer.multi_hot)
            for rows, shared in zip(matches.rows.T, matches.probabilities.T, strict=True):
                captions = [references.corpus.captions[row] for row in rows]
                probabilities += shared[:, None] * writer.vocabulary.multi_hot(captions)
            offers = [[Candidate(text)] for text in writer.write(probabilities, tuning)]
            predictions += [only for (only,) in references.ranked(offers, posterior)]
        return predictions

    def _tuned(self, held_out: HeldOut) -> Tuning:
        metric = self.settings.aim(self.context)
        writer = ListWriter(held_out.captions, metric, self.settings)

        def score(tuning: Tuning) -> float:
            lists = writer.write(held_out.probabilities, tuning)
            return metric.measure_main(lists, held_out.captions).value

        length = max(self.settings.lengths, key=lambda length: score(Tuning(length, "apart")))
        return max((Tuning(length, order) for order in get_args(Order)), key=score)


class ListWriter:
    """Turns the probabilities of tokens into lists of words, ordered by what `captions` show."""

    def __init__(self, captions: Sequence[str], metric: Metric, settings: WordListSettings) -> None:
        self.vocabulary = vocabulary = TokenVocabulary(captions, metric, settings.minimum_count)
        self.multi_hot, self.blind = vocabulary.multi_hot(captions), settings.blind
        numbers = {token: number for number, token in enumerate(dict.fromkeys(vocabulary.tokens))}
        self.token_of = np.array([numbers[token] for token in vocabulary.tokens])
        # Every token outside the vocabulary gets the one number past its end.
        self.captions = [
            [numbers.get(token, len(numbers)) for token in vocabulary.tokenize(caption)]
            for caption in captions
        ]
        self.size = len(numbers) + 1

    def write(self, probabilities: np.ndarray, tuning: Tuning) -> list[str]:
        if self.blind:
            probabilities = np.broadcast_to(self.multi_hot.mean(axis=0), probabilities.shape)
        columns = np.argsort(-probabilities.round(DECIMALS), kind="stable")[:, : tuning.length]
        tokens = self.token_of[columns]
        if tuning.order == "position":
            columns = np.take_along_axis(columns, self.positions[tokens].argsort(kind="stable"), 1)
        elif tuning.order == "apart":
            columns = np.take_along_axis(columns, self._apart(tokens), 1)
        return [" ".join(self.vocabulary.words[column] for column in row) for row in columns]

    @cached_property
    def positions(self) -> np.ndarray:
        """Each token's mean place in a caption: the winners' order."""
        tokens = [token for caption in self.captions for token in caption]
        places = [place for caption in self.captions for place in range(len(caption))]
        counts = np.bincount(tokens, minlength=self.size).clip(1)
        return np.bincount(tokens, places, self.size) / counts

    @cached_property
    def pairs(self) -> np.ndarray:
        """How often one token follows another, with a little for pairs that were never seen."""
        counts = np.zeros((self.size, self.size), np.float32)
        for caption in self.captions:
            for pair in set(pairwise(caption)):
                counts[pair] += 1
        total = np.maximum(counts.sum(), 1)
        return counts + np.outer(counts.sum(axis=1), counts.sum(axis=0)) / total

    def _apart(self, tokens: np.ndarray) -> np.ndarray:
        """An order that avoids the references' word pairs.

        Under the official BLEU the first matching pair lowers a score. Each next word is the one
        least likely to follow the last, relative to how hard it is to place at all.
        """
        rows = np.arange(len(tokens))
        risks = self.pairs[tokens[:, :, None], tokens[:, None, :]]
        difficulty = risks.mean(axis=1) + 1e-6
        order, taken = [difficulty.argmax(axis=1)], np.zeros(tokens.shape, bool)
        for _ in range(tokens.shape[1] - 1):
            taken[rows, order[-1]] = True
            order.append(np.where(taken, np.inf, risks[rows, order[-1]] / difficulty).argmin(1))
        return np.stack(order, axis=1)
