"""A readable caption with the best expected score: a neighbour's, or whole sentences of several."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Annotated

import msgspec
import numpy as np

from submission_kit.captioners.base import Count
from submission_kit.captioners.mbr.believing import (
    DECIMALS,
    Believing,
    BelievingSettings,
    Known,
    Proposal,
    scores_if_new,
)
from submission_kit.captioners.mbr.neighbourhood import Belief, Neighbourhood, held_out_blends
from submission_kit.captioners.sentences import split_sentences

# Below this probability of being the image's own, a neighbour's caption cannot be the best bet.
WORTH_A_BET = 0.02
STUDIES_DRAFTED_FOR = 600
# The first pair of words in common with the reference about halves the official BLEU.
PAIR_COST = 0.5


class ConsensusSettings(BelievingSettings, frozen=True):
    """Attributes:
    sentences: the most that are joined from different captions. 0 allows whole captions only.
    similar_studies: how many of the most similar studies may give a sentence.
    """

    sentences: Annotated[int, msgspec.Meta(ge=0, le=10)] = 3
    similar_studies: Count = 30


class Consensus(Believing[ConsensusSettings]):
    settings_type = ConsensusSettings

    def prepare(self, stage: str, known: Known, neighbourhood: Neighbourhood) -> None:
        """Shortlist the texts that would be best for some study, were its case not labelled."""
        blends = held_out_blends(neighbourhood.smoother, np.array(known.cases[: len(known.pool)]))
        sample = blends[:STUDIES_DRAFTED_FOR]
        similar = np.argsort(-sample, kind="stable")[:, : self.settings.similar_studies].tolist()
        composer = _Composer(known, self.settings.sentences)
        texts = [Proposal(caption, (row,)) for row, caption in enumerate(known.pool)]
        for sources, chances in zip(similar, sample @ known.marks, strict=True):
            texts += composer.compose(sources, chances)
        texts = list(dict.fromkeys(texts))
        winners = (blends @ scores_if_new(texts, known).T.astype(np.float32)).argmax(axis=1)
        self.save(f"{stage}-shortlist", [tuple(texts[number]) for number in np.unique(winners)])

    def proposer(self, stage: str, known: Known) -> Callable[[Belief], list[list[Proposal]]]:
        shortlist = self.load(f"{stage}-shortlist", list[Proposal])
        if_new = scores_if_new(shortlist, known)

        def propose(belief: Belief) -> list[list[Proposal]]:
            favourites = (belief.blend @ if_new.T).round(DECIMALS).argmax(axis=1)
            return [
                [Proposal(known.captions[row], (row,)) for row in rows[likely].tolist()]
                + [shortlist[favourite]]
                for rows, likely, favourite in zip(
                    belief.rows, belief.shares > WORTH_A_BET, favourites, strict=True
                )
            ]

        return propose


class _Composer:
    """Drafts captions sentence by sentence, for likely words and a likely length."""

    def __init__(self, known: Known, most: int) -> None:
        self.most, self.lexicon = most, known.lexicon
        self.sentences = [list(map(_closed, split_sentences(text))) for text in known.pool]
        pool = [] if known.metric == "rouge-1" else known.pool
        self.pairs = Counter(pair for caption in pool for pair in self._pairs(caption))
        self.parsed = cache(self._parse)
        lengths = known.lexicon.lengths(known.pool)
        self.brevity = cache(lambda size: np.exp(np.minimum(0, 1 - lengths / max(size, 1))).mean())

    def compose(self, studies: list[int], chances: np.ndarray) -> list[Proposal]:
        """The best draft of each number of sentences, but for one alone if more may be joined."""
        offered = [(text, study) for study in studies for text in self.sentences[study]]
        if not offered:
            return []
        marks, lengths, risks = map(np.concatenate, zip(*map(self.parsed, studies), strict=True))
        drafts = []
        for count in range(min(2, self.most), self.most + 1) if self.most else ():
            chosen = self._draft(marks, lengths, risks, chances.clip(0), count)
            texts = dict.fromkeys(offered[number][0] for number in sorted(chosen))
            drafts.append(
                Proposal(" ".join(texts), tuple(offered[number][1] for number in sorted(chosen)))
            )
        return drafts

    def _draft(
        self,
        marks: np.ndarray,
        lengths: np.ndarray,
        risks: np.ndarray,
        chances: np.ndarray,
        count: int,
    ) -> list[int]:
        """Greedy, by BLEU's form on single words. The exact metric then judges the drafts."""
        chosen: list[int] = []
        matched, written = 0.0, 0
        for step in range(1, count + 1):
            gains, sizes = marks @ chances, written + lengths
            brevity = [self.brevity(size) for size in (sizes * count // step).tolist()]
            merits = (
                ((matched + gains) / sizes.clip(1)) ** 0.25 * brevity * np.exp(-PAIR_COST * risks)
            )
            chosen.append(best := int(merits.round(DECIMALS).argmax()))
            matched, written = matched + gains[best], sizes[best]
            chances = chances * (1 - marks[best])
        return chosen

    def _parse(self, study: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sentences = self.sentences[study]
        risks = [sum(self.pairs[pair] - 1 for pair in self._pairs(text)) for text in sentences]
        lengths = self.lexicon.lengths(sentences).astype(int)
        return self.lexicon.marks(sentences), lengths, np.array(risks).clip(0) / len(self.sentences)

    def _pairs(self, text: str) -> set[tuple[str, str]]:
        return set(pairwise(self.lexicon.tokenize(text)))


def _closed(sentence: str) -> str:
    return sentence if sentence.endswith((".", "!", "?")) else f"{sentence}."
