"""ImageCLEF's cheap caption metrics, which count the tokens that two captions share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evaluator.choices import titles_of
from evaluator.metrics.base import Images, Metric
from evaluator.metrics.imageclef_bleu import ORDERS, sentence_bleu
from evaluator.metrics.measure import Measure, mean_of, ratio
from evaluator.metrics.ngrams import Overlap, Tokenizer, overlap
from evaluator.text.preprocessing import imageclef_tokens, imageclef_words, rouge_tokens


class TokenOverlap(Metric):
    """The mean over images of a score that follows from a pair's lengths and shared n-grams."""

    tokenize: Tokenizer

    @abstractmethod
    def from_counts(self, counts: Overlap) -> np.ndarray:
        """The score of each pair."""

    def settings(self) -> Mapping[str, object]:
        return {"text": "official"}

    def measure(
        self, candidates: Sequence[str], references: Sequence[str], images: Images | None = None
    ) -> Mapping[str, Measure]:
        scores = self.from_counts(overlap(candidates, references, self.tokenize, self.orders))
        # Two empty captions score 1. The organisers test that before preprocessing.
        if not all(references):
            scores[_are_empty(candidates) & _are_empty(references)] = 1
        return {self.main: mean_of(scores)}

    def pairwise(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        scores = np.empty((len(candidates), len(references)))
        for rows, block in self._blocks(candidates, references):
            scores[rows] = block
        return scores

    def constant_scores(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        scores = np.empty(len(candidates))
        for rows, block in self._blocks(candidates, references):
            scores[rows] = block.mean(axis=1)
        return scores

    def _blocks(
        self, candidates: Sequence[str], references: Sequence[str]
    ) -> Iterator[tuple[slice, np.ndarray]]:
        from evaluator.metrics.pairwise import overlap_blocks  # SciPy is slow to import.

        we_are_empty, they_are_empty = _are_empty(candidates), _are_empty(references)
        for rows, counts in overlap_blocks(candidates, references, self.tokenize, self.orders):
            scores = self.from_counts(counts)
            scores[np.ix_(we_are_empty[rows], they_are_empty)] = 1
            yield rows, scores


class ImageclefBleu(TokenOverlap):
    """Sentence BLEU on stems, without stop words, which ranked runs until 2021."""

    name = "imageclef"
    titles = titles_of("bleu")
    tokenize = staticmethod(imageclef_tokens)
    orders = ORDERS
    stemmed = True

    def from_counts(self, counts: Overlap) -> np.ndarray:
        return sentence_bleu(counts)


class ImageclefBleu2022(ImageclefBleu):
    """The same BLEU without stemming."""

    name = "imageclef-2022"
    tokenize = staticmethod(imageclef_words)
    stemmed = False


class Rouge1(TokenOverlap):
    """ROUGE-1 F, as ImageCLEF computes it from 2023: 2 x shared words / both lengths."""

    name = "rouge-1"
    titles = titles_of("rouge_1")
    tokenize = staticmethod(rouge_tokens)

    def from_counts(self, counts: Overlap) -> np.ndarray:
        return ratio(2 * counts.matches[0], counts.candidate_lengths + counts.reference_lengths)


def _are_empty(texts: Sequence[str]) -> np.ndarray:
    return np.array([not text for text in texts], dtype=bool)
