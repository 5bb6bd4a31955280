"""Every candidate against every reference, exactly, by sparse matrix products."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from evaluator.choices import check_choices
from evaluator.editions import ANY_CONCEPTS
from evaluator.errors import InputError
from evaluator.metrics import coco_bleu, imageclef_bleu
from evaluator.metrics.concepts import concept_f1
from evaluator.metrics.ngrams import Overlap, Tokenizer, encode, ngrams, tally
from evaluator.metrics.rouge_1 import are_empty, unigram_f
from evaluator.scoring import TOKENIZERS
from evaluator.text.conventions import Training, apply_convention

_SCORES_PER_BLOCK = 250_000


def pairwise_scores(
    candidates: Sequence[str], references: Sequence[str], metric: str = "imageclef"
) -> np.ndarray:
    """The score of each candidate (a row) against each reference (a column)."""
    scores = np.empty((len(candidates), len(references)))
    for rows, block in _score_blocks(candidates, references, metric):
        scores[rows] = block
    return scores


def constant_scores(
    candidates: Sequence[str],
    references: Sequence[str],
    metric: str = "imageclef",
    text: str | None = None,
    *,
    training: Training | None = None,
) -> np.ndarray:
    """The main score that each candidate gets if it is submitted for every reference.

    For `r2gen-paper`, the references stand in for the training reports unless these are given.
    """
    check_choices(metric, text)
    if not references:
        raise InputError("There are no references to score against.")
    if metric == "coco":
        training = references if training is None else training
        return _constant_corpus_bleu(*apply_convention(text, candidates, references, training))
    if metric == "concepts":
        everywhere = ([candidate] * len(references) for candidate in candidates)
        return np.array([concept_f1(of, references, ANY_CONCEPTS)["f1"].value for of in everywhere])
    scores = np.empty(len(candidates))
    for rows, block in _score_blocks(candidates, references, metric):
        scores[rows] = block.mean(axis=1)
    return scores


def _score_blocks(
    candidates: Sequence[str], references: Sequence[str], metric: str
) -> Iterator[tuple[slice, np.ndarray]]:
    if metric not in TOKENIZERS:
        raise InputError(f"Pairs are scored by {', '.join(TOKENIZERS)}, not by {metric!r}.")
    orders = 1 if metric == "rouge-1" else imageclef_bleu.ORDERS
    factors, our_lengths, their_lengths = _factors(
        candidates, references, TOKENIZERS[metric], orders
    )
    we_are_empty, they_are_empty = are_empty(candidates), are_empty(references)
    step = max(1, _SCORES_PER_BLOCK // max(1, len(references)))
    for start in range(0, len(candidates), step):
        rows = slice(start, start + step)
        matches = np.stack([(ours[rows] @ theirs).toarray() for ours, theirs in factors])
        counts = Overlap(matches, our_lengths[rows, None], their_lengths)
        if metric == "rouge-1":
            yield rows, unigram_f(counts, we_are_empty[rows, None] & they_are_empty)
        else:
            yield rows, imageclef_bleu.sentence_bleu(counts)


def _constant_corpus_bleu(candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
    factors, our_lengths, their_lengths = _factors(
        candidates, references, str.split, coco_bleu.ORDERS
    )
    matches = np.stack([ours @ theirs.sum(axis=1) for ours, theirs in factors])
    mean_length = np.full(len(candidates), their_lengths.mean())
    means = coco_bleu.bleu_statistics(Overlap(matches / len(references), our_lengths, mean_length))
    return coco_bleu.corpus_bleu(means * len(references))


def _factors(
    candidates: Sequence[str], references: Sequence[str], tokenize: Tokenizer, orders: int
) -> tuple[list[tuple[csr_array, csr_array]], np.ndarray, np.ndarray]:
    """Per order, two matrices whose product is the clipped matches; and each side's lengths."""
    tokens = encode([*candidates, *references], tokenize)
    cut = len(candidates)
    matrices = (_occurrences(*order, len(tokens.lengths)) for order in ngrams(tokens, orders))
    factors = [(matrix[:cut], matrix[cut:].T.tocsr()) for matrix in matrices]
    return factors, tokens.lengths[:cut], tokens.lengths[cut:]


def _occurrences(captions: np.ndarray, grams: np.ndarray, rows: int) -> csr_array:
    """A column for the first, second, ... use of each n-gram, so that a dot product clips."""
    captions, grams, counts = tally(captions, grams)
    widths = np.zeros(grams.max(initial=0) + 1, dtype=np.int64)
    np.maximum.at(widths, grams, counts)
    first_columns = (np.cumsum(widths) - widths)[grams]
    uses = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    cells = np.repeat(captions, counts), np.repeat(first_columns, counts) + uses
    return csr_array((np.ones(len(uses), dtype=np.int32), cells), shape=(rows, widths.sum()))
