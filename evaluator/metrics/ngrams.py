"""Counting the n-grams of many captions at once."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

Tokenizer = Callable[[str], list[str]]

# Few enough for the sorts to stay in the processor's cache, whatever the size of the corpus.
_PAIRS_PER_CHUNK = 2_000


class Tokens(NamedTuple):
    """Captions laid end to end: a number for each token, and each caption's length."""

    words: np.ndarray
    lengths: np.ndarray


class Overlap(NamedTuple):
    """What pairs of texts share. `matches[n - 1]` is the clipped count of their common n-grams."""

    matches: np.ndarray
    candidate_lengths: np.ndarray
    reference_lengths: np.ndarray


def encode(texts: Iterable[str], tokenize: Tokenizer) -> Tokens:
    numbers: dict[str, int] = defaultdict(count().__next__)
    words = array("i")
    lengths = []
    for text in texts:
        tokens = tokenize(text)
        words.fromlist([numbers[token] for token in tokens])
        lengths.append(len(tokens))
    return Tokens(np.asarray(words), np.array(lengths, dtype=np.int64))


def ngrams(
    tokens: Tokens, orders: int, starts: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For n = 1 to `orders`: the caption of every n-gram, and a number that equal ones share.

    `starts` keeps only the n-grams that begin at those positions.
    """
    words, lengths = tokens
    ends = np.cumsum(lengths)
    starts = np.arange(len(words)) if starts is None else starts
    captions = np.searchsorted(ends, starts, side="right")
    grams = words[starts].astype(np.int64)
    yield captions, grams
    types = int(words.max(initial=0)) + 1
    for offset in range(1, orders):
        fits = starts + offset < ends[captions]
        starts, captions = starts[fits], captions[fits]
        # Renumbering at each order keeps the keys far below 2**63.
        keys = grams[fits] * types + words[starts + offset]
        grams = np.unique(keys, return_inverse=True)[1]
        yield captions, grams


class Counts(NamedTuple):
    """How often each caption holds each of its n-grams, sorted by caption and then n-gram."""

    captions: np.ndarray
    grams: np.ndarray
    counts: np.ndarray


def tally(captions: np.ndarray, grams: np.ndarray) -> Counts:
    keys, counts = np.unique(captions << 32 | grams, return_counts=True)
    return Counts(keys >> 32, keys & 0xFFFFFFFF, counts)


def paired_counts(
    tokens: Tokens, orders: int, starts: np.ndarray | None = None
) -> Iterator[tuple[Counts, Counts]]:
    """Per order, the counts of the candidates (the first half of `tokens`) and the references."""
    pairs = len(tokens.lengths) // 2
    for captions, grams in ngrams(tokens, orders, starts):
        cut = np.searchsorted(captions, pairs)
        yield tally(captions[:cut], grams[:cut]), tally(captions[cut:] - pairs, grams[cut:])


def shared(candidates: Counts, references: Counts) -> tuple[np.ndarray, np.ndarray]:
    """The positions, on each side, of the n-grams that a candidate and its reference both hold."""
    first, second = (side.captions << 32 | side.grams for side in (candidates, references))
    _, left, right = np.intersect1d(first, second, assume_unique=True, return_indices=True)
    return left, right


def overlap(
    candidates: Sequence[str], references: Sequence[str], tokenize: Tokenizer, orders: int
) -> Overlap:
    """What each candidate shares with its own reference."""
    chunks = (
        encode([*candidates[chunk], *references[chunk]], tokenize)
        for chunk in _chunks(len(candidates))
    )
    return _overlap(chunks, len(candidates), orders)


def encoded_overlap(tokens: Tokens, orders: int) -> Overlap:
    """The same, for candidates and then references that are encoded already."""
    pairs, starts = len(tokens.lengths) // 2, np.cumsum(np.r_[0, tokens.lengths])

    def part(chunk: slice) -> Tokens:
        sides = [(chunk.start + offset, chunk.stop + offset) for offset in (0, pairs)]
        return Tokens(
            np.concatenate([tokens.words[starts[first] : starts[end]] for first, end in sides]),
            np.concatenate([tokens.lengths[first:end] for first, end in sides]),
        )

    return _overlap(map(part, _chunks(pairs)), pairs, orders)


def _chunks(pairs: int) -> list[slice]:
    starts = range(0, pairs, _PAIRS_PER_CHUNK)
    return [slice(start, min(start + _PAIRS_PER_CHUNK, pairs)) for start in starts]


def _overlap(chunks: Iterable[Tokens], pairs: int, orders: int) -> Overlap:
    matches, lengths = np.zeros((orders, pairs)), np.zeros((2, pairs))
    for chunk, tokens in zip(_chunks(pairs), chunks, strict=True):
        lengths[:, chunk] = tokens.lengths.reshape(2, -1)
        for row, (ours, theirs) in zip(matches, paired_counts(tokens, orders), strict=True):
            left, right = shared(ours, theirs)
            clipped = np.minimum(ours.counts[left], theirs.counts[right])
            row[chunk] = np.bincount(ours.captions[left], clipped, len(row[chunk]))
    return Overlap(matches, *lengths)
