"""Text to token ids and back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np


class Tokenizer(Protocol):
    size: int
    start_id: int
    end_id: int
    padding_id: int

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, without start and end tokens."""

    def decode(self, ids: Sequence[int]) -> str:
        """The text of ids that hold no end token."""


class BytePairs:
    """GPT-2's byte-pair encoding, in which one token both starts and ends a text."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        from keras_hub.tokenizers import GPT2Tokenizer

        self.pieces = GPT2Tokenizer(str(files["vocab.json"]), str(files["merges.txt"]))
        self.size = self.pieces.vocabulary_size()
        self.start_id = self.end_id = self.padding_id = self.pieces.end_token_id

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [[int(piece) for piece in row] for row in self.pieces(list(texts))]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.pieces.detokenize(list(ids))) if ids else ""


class Characters:
    """The stand-in for `BytePairs` in a trial, which downloads nothing: a token per letter."""

    ALPHABET = "abcdefghijklmnopqrstuvwxyz "
    start_id = end_id = padding_id = len(ALPHABET)
    size = len(ALPHABET) + 1

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [[self.ALPHABET.index(c) for c in text if c in self.ALPHABET] for text in texts]

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(self.ALPHABET[index] for index in ids)


def padded(rows: Sequence[Sequence[int]], length: int, padding_id: int) -> dict[str, np.ndarray]:
    """Cut or pad rows to `length`, as `tokens` and the `mask` of those that are real."""
    tokens = np.full((len(rows), length), padding_id, np.int32)
    for target, row in zip(tokens, rows, strict=True):
        target[: len(row)] = row[:length]
    return {"tokens": tokens, "mask": np.arange(length) < np.array([[len(row)] for row in rows])}


def text_of(tokenizer: Tokenizer, ids: np.ndarray) -> str:
    """The words of a found caption, up to its end token."""
    row = [*ids.tolist(), tokenizer.end_id]
    return " ".join(tokenizer.decode(row[: row.index(tokenizer.end_id)]).split())
