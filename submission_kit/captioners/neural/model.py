"""A trained network with all that it needs to write captions, and its files in a run's folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from evaluator.files import atomic_path
from submission_kit.captioners.base import Context, Prediction
from submission_kit.captioners.neural.settings import MOST_TOKENS
from submission_kit.captioners.neural.text import Spellings, TextScheme
from submission_kit.datasets.dataset import Views
from submission_kit.networks.batching import Mapper
from submission_kit.networks.generation import CaptionGenerator, Decoding, ImageLoader
from submission_kit.networks.saving import load_network, save_network
from submission_kit.networks.tokenizers import Tokenizer, text_of

NETWORK_FILE, SHAPE_FILE, SPELLINGS_FILE = "network.keras", "shape.json", "words.json"


class Shape(msgspec.Struct):
    """What the training set decided: the images per study, and the most tokens to write."""

    views: int
    steps: int


@dataclass(frozen=True)
class CaptionModel:
    """A generator, the text scheme that it learned, and how many views of a study it takes."""

    generator: CaptionGenerator
    text: TextScheme
    spellings: Spellings
    views: int

    @classmethod
    def load(
        cls, folder: Path, text: TextScheme, images: Callable[[int], ImageLoader], context: Context
    ) -> Self:
        """`images` makes the loader for a number of views."""
        network, tokenizer = load_network(folder / NETWORK_FILE, context.precision, context.seed)
        shape = msgspec.json.decode((folder / SHAPE_FILE).read_bytes(), type=Shape)
        stored = (folder / SPELLINGS_FILE).read_bytes() if text.stemmed else b"{}"
        generator = CaptionGenerator(
            network, tokenizer, images(shape.views), shape.steps, context.limits.eager
        )
        return cls(generator, text, msgspec.json.decode(stored, type=Spellings), shape.views)

    def save(self, folder: Path) -> None:
        save_network(self.generator.network, self.generator.tokenizer, folder / NETWORK_FILE)
        shape = Shape(self.views, self.generator.steps)
        for name, value in ((SHAPE_FILE, shape), (SPELLINGS_FILE, self.spellings)):
            with atomic_path(folder / name) as temporary:
                temporary.write_bytes(msgspec.json.encode(value))

    def captions(
        self, studies: Sequence[Views], decoding: Decoding, keep_unknown: bool, mapper: Mapper = map
    ) -> list[list[Prediction]]:
        """Each study's different captions, the best first."""
        ranked = []
        for found in self.generator.generate(studies, decoding, mapper=mapper):
            distinct: dict[str, float] = {}
            for text, confidence in found:
                distinct.setdefault(
                    self.text.restore(text, self.spellings, keep_unknown), confidence
                )
            ranked.append([Prediction(*pair) for pair in distinct.items()])
        return ranked

    def complete(
        self, studies: Sequence[Views], prefix: str, decoding: Decoding
    ) -> list[Prediction]:
        """`prefix` as it was typed, and then the network's best way to go on from it."""
        tokenizer, words = self.generator.tokenizer, self.text.clean(prefix)
        if not prefix.rstrip().endswith("."):
            words = words.removesuffix(".").rstrip()  # R2Gen's cleaning ends every text with one.
        prompt = tokenizer.encode([words])[0] if words else []
        if len(prompt) >= self.generator.steps:
            return [Prediction(prefix)] * len(studies)
        start = self.text.restore(text_of(tokenizer, np.array(prompt, int)), self.spellings)

        def joined(text: str) -> str:
            whole = self.text.restore(text, self.spellings)
            if start and whole.startswith(start):  # The rest may begin with a mark, unspaced.
                return prefix.rstrip() + whole.removeprefix(start)
            return " ".join([prefix.rstrip(), *whole.split()[len(start.split()) :]]).strip()

        found = self.generator.generate(studies, decoding, prompt)
        return [Prediction(joined(best.text), best.confidence) for best, *_ in found]

    def next_word_accuracy(
        self, studies: Sequence[Views], captions: Sequence[str], max_length: int
    ) -> float:
        ids = token_ids(captions, self.text, self.generator.tokenizer, max_length)
        return self.generator.next_word_accuracy(studies, ids)


def token_ids(
    captions: Sequence[str], text: TextScheme, tokenizer: Tokenizer, max_length: int
) -> list[list[int]]:
    """Start token, words and end token. A caption that is cut does not learn to end there."""
    limit = max_length - 1
    words = [text.clean(caption).split()[:limit] for caption in captions]
    rows = tokenizer.encode([" ".join(caption) for caption in words])
    return [
        [tokenizer.start_id, *row, *[tokenizer.end_id] * (len(caption) < limit)][:MOST_TOKENS]
        for row, caption in zip(rows, words, strict=True)
    ]
