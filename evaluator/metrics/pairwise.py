"""What every candidate shares with every reference, exactly, by sparse matrix products."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from evaluator.metrics.ngrams import Overlap, Tokenizer, encode, ngrams, tally

_PAIRS_PER_BLOCK = 250_000


def overlap_blocks(
    candidates: Sequence[str], references: Sequence[str], tokenize: Tokenizer, orders: int
) -> Iterator[tuple[slice, Overlap]]:
    """Some candidates (rows) at a time, each against every reference (a column)."""
    factors, our_lengths, their_lengths = _factors(candidates, references, tokenize, orders)
    step = max(1, _PAIRS_PER_BLOCK // max(1, len(references)))
    for start in range(0, len(candidates), step):
        rows = slice(start, start + step)
        matches = np.stack([(ours[rows] @ theirs).toarray() for ours, theirs in factors])
        yield rows, Overlap(matches, our_lengths[rows, None], their_lengths)


def mean_overlap(
    candidates: Sequence[str], references: Sequence[str], tokenize: Tokenizer, orders: int
) -> Overlap:
    """What each candidate shares with a reference, on average over all of them."""
    factors, our_lengths, their_lengths = _factors(candidates, references, tokenize, orders)
    matches = np.stack([ours @ theirs.sum(axis=1) for ours, theirs in factors])
    mean_length = np.full(len(candidates), their_lengths.mean())
    return Overlap(matches / len(references), our_lengths, mean_length)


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
