"""BERTScore (Zhang et al. 2020), by the rules of each ImageCLEF edition."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from evaluator.errors import InputError
from evaluator.metrics.measure import Measure, mean_of
from evaluator.text.preprocessing import rouge_text
from submission_kit.metrics import matching
from submission_kit.metrics.base import ModelMetric
from submission_kit.metrics.model_files import OfficialModel
from submission_kit.metrics.text_cache import TextCache
from submission_kit.metrics.token_vectors import TokenVectors
from submission_kit.metrics.tokenizer import Ids
from submission_kit.progress import progress

Pair = tuple[Ids, Ids]  # candidate, reference

OFFICIAL_LAYER = 40
# The block that the bert-score package reads, by architecture and depth.
USUAL_LAYERS = {
    ("deberta", 48): OFFICIAL_LAYER,
    ("deberta", 12): 9,
    ("roberta", 24): 17,
    ("roberta", 12): 10,
    ("roberta", 6): 5,
    ("bert", 24): 18,
    ("bert", 12): 9,
    ("distilbert", 6): 5,
}
FIRST_EDITION_WITH_IDF = 2025
EARLY_TOKEN_LIMIT = 512
# For a text that nothing cuts short. The time of attention grows with the square of the length.
MOST_TOKENS = 4096


class BERTScore(ModelMetric):
    """BERTScore. Keep one for many calls: it holds the model, and the texts' vectors."""

    name = "bertscore"
    official = OfficialModel("microsoft/deberta-xlarge-mnli")
    model_types = ("deberta", "roberta", "bert", "distilbert")
    plain_titles: ClassVar = {
        "bertscore": "BERTScore",
        "bertscore_precision": "BERTScore P",
        "bertscore_recall": "BERTScore R",
    }
    _fixed_weights: np.ndarray | None = None
    _weightless = 0

    @property
    def uses_idf(self) -> bool:
        return (self.options.edition or FIRST_EDITION_WITH_IDF) >= FIRST_EDITION_WITH_IDF

    @property
    def blocks(self) -> int:
        """The layer that was asked for, or the usual one, or else the last."""
        layer = self.options.layer
        if self.stand_in is None and layer is None:
            return OFFICIAL_LAYER
        depth = self.model.architecture.num_hidden_layers
        if layer is None:
            return USUAL_LAYERS.get((self.model.architecture.model_type, depth), depth)
        if not 0 <= layer <= depth:
            raise InputError(f"{self.model_name} has {depth} blocks, so --layer cannot be {layer}.")
        return layer

    def settings(self) -> Mapping[str, object]:
        rules = {"idf": "yes"} if self.uses_idf else {"idf": "no", "tokens": EARLY_TOKEN_LIMIT}
        with self._or_unavailable():
            return {**super().settings(), "layer": self.blocks, **rules}

    def notes(self) -> Sequence[str]:
        weightless = (
            f"BERTScore is 0 for {self._weightless:,} pair(s) in which one text has only tokens "
            "that are in every reference, and so have no idf. Score more images at once."
        )
        return [*super().notes(), *([weightless] if self._weightless else [])]

    def within(self, references: Sequence[str]) -> Self:
        """The same metric, with the idf of `references` whatever part of them it scores."""
        with self._or_unavailable():
            _ = self.vectors  # The copy shares them.
            part = copy.copy(self)
            part._fixed_weights = self._count_weights(self._tokens(references))
        return part

    def prepare(self, texts: Sequence[str]) -> None:
        """Embed, in full batches, the texts that many small calls will need, and store them."""
        with self._or_unavailable():
            distinct = dict.fromkeys(self._tokens(texts))
            with progress("Embedding texts", len(distinct)) as advance:
                for portion in self.vectors.rounds([text] for text in distinct):
                    self.vectors.fetch((text for (text,) in portion), distinct)
                    advance(len(portion))

    def pairwise(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """F1 of each candidate (a row) against each reference (a column)."""
        with self._or_unavailable():
            rows, columns = self._tokens(candidates), self._tokens(references)
            weights, stored = self._weights(columns), set(columns)
            for portion in self.vectors.rounds([text] for text in [*rows, *columns]):
                self.vectors.fetch((text for (text,) in portion), stored)
            scores = np.zeros((len(rows), len(columns)))
            for top in matching.tiles(rows):
                for left in matching.tiles(columns):
                    vectors = self.vectors.fetch([*rows[top], *columns[left]], stored)
                    scores[top, left] = matching.f1_of_all(
                        rows[top], columns[left], vectors, weights
                    )
        scores[np.ix_([not text for text in candidates], [not text for text in references])] = 1
        return scores

    @cached_property
    def vectors(self) -> TokenVectors:
        return TokenVectors(self.model, self.blocks)

    def token_ids(self, texts: Sequence[str]) -> list[Ids]:
        """The ids that the bert-score package gives to `texts`, which are not preprocessed."""
        architecture, tokenizer = self.model.architecture, self.model.tokenizer
        space = " " if architecture.model_type == "roberta" else ""
        ids = tokenizer([space + text if text else "" for text in map(str.strip, texts)])
        limit = architecture.longest_input or (None if self.uses_idf else EARLY_TOKEN_LIMIT)
        wrapped = [(tokenizer.start, *text[: limit and limit - 2], tokenizer.end) for text in ids]
        for text, tokens in zip(texts, wrapped, strict=True):
            if len(tokens) > MOST_TOKENS:
                raise InputError(
                    f"the text that starts with {text[:40]!r} has {len(tokens):,} tokens, "
                    f"and the limit is {MOST_TOKENS:,}. Shorten it."
                )
        return wrapped

    def score_ids(self, candidates: Sequence[Ids], references: Sequence[Ids]) -> np.ndarray:
        """F1, precision and recall for each pair. P or R is NaN if its weights sum to 0."""
        pairs = list(zip(candidates, references, strict=True))
        weights = self._weights(references)
        maxima = self._maxima([pair for pair in dict.fromkeys(pairs) if min(map(len, pair)) > 2])
        scores = np.zeros((len(pairs), 3))
        for row, pair in zip(scores, pairs, strict=True):
            if pair in maxima:  # Otherwise one side is blank.
                row[:] = matching.scores_of_pair(*pair, maxima[pair], weights)
        return scores

    def _measure(self, candidates: Sequence[str], references: Sequence[str]) -> dict[str, Measure]:
        scores = self.score_ids(self._tokens(candidates), self._tokens(references))
        self._weightless = int(np.isnan(scores).any(axis=1).sum())
        # The organisers test for two empty captions before preprocessing.
        scores[[not any(pair) for pair in zip(candidates, references, strict=True)]] = 1
        return dict(zip(self.titles, map(mean_of, scores.T), strict=True))

    def _maxima(self, pairs: list[Pair]) -> dict[Pair, np.ndarray]:
        """Each pair's best cosines. They are stored without weights, so they serve any idf."""
        finished: TextCache[Pair] = TextCache("results", self.model.key(self.name, self.blocks))
        maxima, references = finished.read(pairs), {reference for _, reference in pairs}
        left = [pair for pair in pairs if pair not in maxima]
        with progress(self.titles[self.main], len(left)) as advance:
            for portion in self.vectors.rounds(left):
                vectors = self.vectors.fetch((text for p in portion for text in p), references)
                for candidate, reference in portion:
                    best = matching.best_cosines(vectors[candidate], vectors[reference])
                    maxima[candidate, reference] = best
                finished.write({pair: maxima[pair] for pair in portion})
                advance(len(portion))
        return maxima

    def _tokens(self, texts: Sequence[str]) -> list[Ids]:
        return self.token_ids(list(map(rouge_text, texts)))

    def _weights(self, references: Sequence[Ids]) -> np.ndarray:
        fixed = self._fixed_weights
        return self._count_weights(references) if fixed is None else fixed

    def _count_weights(self, references: Sequence[Ids]) -> np.ndarray:
        """Each token's weight: ln((N + 1) / (df + 1)) with idf, and else 1."""
        weights = np.ones(self.model.architecture.vocab_size)
        if self.uses_idf:
            present = np.array([token for text in references for token in set(text)], int)
            frequencies = np.bincount(present, minlength=len(weights))
            weights = np.log((len(references) + 1) / (frequencies + 1))
        weights[[self.model.tokenizer.start, self.model.tokenizer.end]] = 0
        return weights

    def _departures(self) -> list[str]:
        layer = self.options.layer
        is_usual = layer is None or (layer == OFFICIAL_LAYER and self.stand_in is None)
        return super()._departures() + ([] if is_usual else [f"layer {layer}"])
