"""The likeliest words for an image, after the 2021 winners (Castro et al.). Not for reading."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Literal, get_args

import msgspec
import numpy as np

from submission_kit.captioners.mbr.believing import (
    DECIMALS,
    Believing,
    BelievingSettings,
    Known,
    Proposal,
    paired_scores,
)
from submission_kit.captioners.mbr.neighbourhood import Belief

Order = Literal["apart", "likelihood", "position"]

LENGTHS = (4, 6, 8, 11, 14, 17, 20, 23, 26, 30, 34, 39, 45, 52, 60, 72)


class WordListSettings(BelievingSettings, frozen=True):
    """`blind` writes one list for all images: the control for what the images add."""

    blind: bool = False


class Tuning(msgspec.Struct):
    length: int
    order: Order


class WordList(Believing[WordListSettings]):
    settings_type = WordListSettings
    readable = False

    def tune(self, known: Known, chances: np.ndarray) -> None:
        writer = ListWriter(known, self.settings.blind)

        def held_out_score(tuning: Tuning) -> float:
            return paired_scores(writer.write(chances, tuning), known.captions, known.metric).mean()

        length = max(LENGTHS, key=lambda length: held_out_score(Tuning(length, "apart")))
        tunings = [Tuning(length, order) for order in get_args(Order)]
        self.save("tuning", max(tunings, key=held_out_score))

    def proposer(self, stage: str, known: Known) -> Callable[[Belief], list[list[Proposal]]]:
        writer, tuning = ListWriter(known, self.settings.blind), self.load("tuning", Tuning)

        def propose(belief: Belief) -> list[list[Proposal]]:
            chances = belief.novelty[:, None] * (belief.blend @ known.marks)
            for rows, shares in zip(belief.rows.T, belief.shares.T, strict=True):
                chances += shares[:, None] * known.lexicon.marks([known.captions[r] for r in rows])
            return [[Proposal(text)] for text in writer.write(chances, tuning)]

        return propose


class ListWriter:
    def __init__(self, known: Known, blind: bool) -> None:
        self.known, self.lexicon, self.blind = known, known.lexicon, blind
        numbers = {token: number for number, token in enumerate(dict.fromkeys(self.lexicon.tokens))}
        self.token_of = np.array([numbers[token] for token in self.lexicon.tokens])
        # Every token outside the lexicon gets the one number past its end.
        self.captions = [
            [numbers.get(token, len(numbers)) for token in self.lexicon.tokenize(caption)]
            for caption in known.pool
        ]
        self.size = len(numbers) + 1

    def write(self, chances: np.ndarray, tuning: Tuning) -> list[str]:
        if self.blind:
            chances = np.broadcast_to(self.known.marks.mean(axis=0), chances.shape)
        labels = np.argsort(-chances.round(DECIMALS), kind="stable")[:, : tuning.length]
        tokens = self.token_of[labels]
        if tuning.order == "position":
            labels = np.take_along_axis(labels, self.positions[tokens].argsort(kind="stable"), 1)
        elif tuning.order == "apart":
            labels = np.take_along_axis(labels, self._apart(tokens), 1)
        return [" ".join(self.lexicon.words[label] for label in row) for row in labels.tolist()]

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
        return counts + np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)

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
