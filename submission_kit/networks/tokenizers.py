"""Text to token ids and back. A tokenizer is plain data, and is saved with its network."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from evaluator.text.preprocessing import UNKNOWN


class _Tokens(msgspec.Struct, tag=True, dict=True, kw_only=True):
    """`tokens` lists the vocabulary in the order of its ids."""

    tokens: list[str]
    start_id: int
    end_id: int
    padding_id: int

    @property
    def size(self) -> int:
        return len(self.tokens)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    def starts_word(self, token: str) -> bool:
        raise NotImplementedError

    def words_right(self, ids: Sequence[int], guesses: Sequence[int]) -> list[bool]:
        """For each word of `ids`, whether it is known and all of its tokens were guessed."""
        words: list[bool] = []
        for index, guess in zip(ids, guesses, strict=False):
            if index == self.end_id:
                break
            if not words or self.starts_word(self.tokens[index]):
                words.append(self.tokens[index] != UNKNOWN)
            words[-1] &= index == guess
        return words


class Words(_Tokens, kw_only=True):
    """A token for each word between spaces, and `<unk>` for all others."""

    @classmethod
    def in_r2gen_order(cls, vocabulary: Sequence[str]) -> Self:
        """One id starts, ends and pads; the words of `r2gen_vocabulary` follow it."""
        return cls(tokens=["<end>", *vocabulary], start_id=0, end_id=0, padding_id=0)

    @classmethod
    def by_frequency(
        cls, texts: Iterable[str], minimum_count: int, most: int | None = None
    ) -> Self:
        """M2T's order: four special tokens, then words by falling count and alphabetically."""
        special = [UNKNOWN, "<pad>", "<start>", "<end>"]
        counts = Counter(word for text in texts for word in text.split() if word not in special)
        words = [word for word, count in counts.items() if count >= minimum_count]
        words.sort(key=lambda word: (-counts[word], word))
        return cls(tokens=[*special, *words[:most]], padding_id=1, start_id=2, end_id=3)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        unknown = self.ids[UNKNOWN]
        return [[self.ids.get(word, unknown) for word in text.split()] for text in texts]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self.tokens[index] for index in ids)

    def starts_word(self, token: str) -> bool:
        return True


class BytePairs(_Tokens, kw_only=True):
    """GPT-2's byte-pair encoding. `prefix` goes before every text."""

    merges: list[str]
    prefix: str = ""

    @classmethod
    def read(cls, files: Mapping[str, Path]) -> Self:
        """From "vocab.json" and "merges.txt". One token starts, ends and pads."""
        ids = json.loads(files["vocab.json"].read_bytes())
        _version, *merges = files["merges.txt"].read_text("utf-8").splitlines()
        end = ids["<|endoftext|>"]
        tokens = sorted(ids, key=ids.get)
        return cls(tokens=tokens, merges=merges, start_id=end, end_id=end, padding_id=end)

    def for_visualgpt(self) -> Self:
        """VisualGPT borrows two rare tokens, and writes a space before the first word too."""
        start_id, padding_id = self.ids["<?"], self.ids["+="]
        return msgspec.structs.replace(self, start_id=start_id, padding_id=padding_id, prefix=" ")

    @cached_property
    def _pieces(self) -> Any:
        from keras_hub.tokenizers import GPT2Tokenizer

        return GPT2Tokenizer(self.ids, self.merges)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        rows = self._pieces([self.prefix + text for text in texts])
        return [[int(piece) for piece in row] for row in rows]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._pieces.detokenize(list(ids))) if ids else ""

    def starts_word(self, token: str) -> bool:
        return token.startswith("Ġ")  # how the encoding spells a space


Tokenizer = Words | BytePairs


def padded(rows: Sequence[Sequence[int]], length: int, padding_id: int) -> dict[str, np.ndarray]:
    """Cut or pad rows to `length`, as `tokens` and the `mask` of those that are real."""
    tokens = np.full((len(rows), length), padding_id, np.int32)
    for target, row in zip(tokens, rows, strict=True):
        target[: len(row)] = row[:length]
    return {"tokens": tokens, "mask": np.arange(length) < np.array([[len(row)] for row in rows])}


def text_of(tokenizer: Tokenizer, ids: np.ndarray) -> str:
    """The words of a found caption, up to its end token."""
    row = [*ids.tolist(), tokenizer.end_id]
    unwritten = {tokenizer.start_id, tokenizer.padding_id}
    written = [index for index in row[: row.index(tokenizer.end_id)] if index not in unwritten]
    return " ".join(tokenizer.decode(written).split())
