"""The unit vectors of each text's tokens, computed once for each distinct text."""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from submission_kit.metrics.encoder import Encoder
from submission_kit.metrics.model import Model
from submission_kit.metrics.text_cache import TextCache
from submission_kit.metrics.tokenizer import Ids, Input

BYTES_IN_MEMORY = 2**30
TOKENS_PER_ROUND = 2**13


class TokenVectors:
    """The texts that were used last stay in memory, and references also go to the disk."""

    def __init__(self, model: Model, layer: int) -> None:
        self.model = model
        self.layer = layer
        self._disk: TextCache[Ids] = TextCache("vectors", model.key(layer))
        self._memory: OrderedDict[Ids, np.ndarray] = OrderedDict()
        self._bytes = 0

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.model, self.model.read_tensors(), self.layer)

    def rounds[Group: Sequence[Ids]](self, groups: Iterable[Group]) -> Iterator[list[Group]]:
        """Groups of texts, such as pairs, in portions whose vectors may be fetched at once."""
        portion: list[Group] = []
        new: set[Ids] = set()
        tokens = 0
        for group in groups:
            portion.append(group)
            for text in group:
                if text not in self._memory and text not in new:
                    new.add(text)
                    tokens += len(text)
            if tokens >= TOKENS_PER_ROUND:
                yield portion
                portion, new, tokens = [], set(), 0
        if portion:
            yield portion

    def fetch(self, texts: Iterable[Ids], references: Collection[Ids]) -> dict[Ids, np.ndarray]:
        """The vectors of `texts`. New ones that are among `references` are stored on the disk."""
        wanted = dict.fromkeys(texts)
        found = {text: self._memory[text] for text in wanted if text in self._memory}
        if missing := [text for text in wanted if text not in found]:
            found |= {k: flat.reshape(len(k), -1) for k, flat in self._disk.read(missing).items()}
        if inputs := [Input(text) for text in missing if text not in found]:
            for batch in self.encoder.encode(inputs):
                units = {text.ids: _unit(vectors) for text, vectors in batch.items()}
                self._disk.write({text: units[text] for text in units if text in references})
                found |= units
        self._remember(found)
        return found

    def _remember(self, found: dict[Ids, np.ndarray]) -> None:
        for text, vectors in found.items():
            self._bytes += 0 if text in self._memory else vectors.nbytes
            self._memory[text] = vectors
            self._memory.move_to_end(text)
        while self._bytes > BYTES_IN_MEMORY:
            self._bytes -= self._memory.popitem(last=False)[1].nbytes


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
