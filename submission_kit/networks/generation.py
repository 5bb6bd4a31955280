"""A network with its tokenizer and search: images in, text out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from keras import ops

from submission_kit.datasets.dataset import Views
from submission_kit.networks.decoder import Decoder
from submission_kit.networks.layers import Tensor
from submission_kit.networks.search import BeamSearch, Hypotheses, Rule, compiled
from submission_kit.networks.tokenizers import Tokenizer, padded, text_of
from submission_kit.progress import progress

STUDIES_PER_BATCH = 16
# Each length of batch is compiled anew, so lengths are rounded up to a multiple or half of this.
LENGTH_STEP = 32

# What a network is shown of some studies. With a generator, the images may be augmented.
ImageLoader = Callable[[Sequence[Views], np.random.Generator | None], np.ndarray]


def in_batches(
    look: ImageLoader, studies: Sequence[Views], task: str
) -> Iterator[tuple[list[int], Any]]:
    """Positions in `studies` and their input. Repeats fill the last batch to the same size."""
    with progress(task, len(studies)) as advance:
        for start in range(0, len(studies), STUDIES_PER_BATCH):
            real = range(len(studies))[start : start + STUDIES_PER_BATCH]
            rows = np.resize(real, min(STUDIES_PER_BATCH, len(studies))).tolist()
            yield rows, look([studies[row] for row in rows], None)
            advance(len(real))


@dataclass
class CaptionGenerator:
    """`steps` is the most tokens that a caption may have. `eager` skips compiling, for a trial."""

    network: Decoder
    tokenizer: Tokenizer
    look: ImageLoader
    width: int
    steps: int
    rule: Rule
    eager: bool = False

    def searcher(self, **options: Any) -> Callable[[np.ndarray], Hypotheses]:
        options |= {"width": self.width, "steps": self.steps, "rule": self.rule}
        search = BeamSearch(self.network, end_id=self.tokenizer.end_id, eager=self.eager, **options)
        return lambda seen: search(seen, np.full((len(seen), 1), self.tokenizer.start_id))

    def write(self, studies: Sequence[Views]) -> list[tuple[str, float]]:
        """Each study's caption, and the mean probability of its tokens."""
        distinct = list(dict.fromkeys(studies))
        written = {}
        for rows, seen in in_batches(self.look, distinct, "Captioning"):
            found = self._search(seen)
            for row, ids, logs, length, _ in zip(rows, *(p[:, 0] for p in found), strict=True):
                confidence = float(np.exp(logs[:length]).mean())
                written[distinct[row]] = (text_of(self.tokenizer, ids), confidence)
        return [written[views] for views in studies]

    def next_word_accuracy(self, studies: Sequence[Views], captions: Sequence[list[int]]) -> float:
        """The share of words that the network ranks first, given the words before them.

        A word of several tokens needs all of them right, and an unknown word is never right.
        """
        right = {}
        for rows, seen in in_batches(self.look, studies, "Next-word accuracy"):
            tokens = self.token_batch([captions[row] for row in rows])["tokens"]
            guesses = ops.convert_to_numpy(self._guess(seen, tokens))
            for row, guessed in zip(rows, guesses.tolist(), strict=True):
                right[row] = self.tokenizer.words_right(captions[row][1:], guessed)
        words = [word for caption in right.values() for word in caption]
        return sum(words) / max(len(words), 1)

    def mean_patches(self, studies: Sequence[Views]) -> np.ndarray:
        """The mean patch after each layer of the encoder, `[study, layer, d]`."""
        means: dict[int, np.ndarray] = {}
        for rows, seen in in_batches(self.look, studies, "Encoding"):
            means.update(zip(rows, ops.convert_to_numpy(self._mean_patches(seen)), strict=True))
        return np.stack(list(means.values()))

    def padded_length(self, length: int) -> int:
        step = LENGTH_STEP if length > LENGTH_STEP // 2 else LENGTH_STEP // 2
        return max(length, min(length + -length % step, self.steps))

    def token_batch(self, captions: Sequence[Sequence[int]]) -> dict[str, np.ndarray]:
        length = self.padded_length(max(map(len, captions)))
        return padded(captions, length, self.tokenizer.padding_id)

    @cached_property
    def _search(self) -> Callable[[np.ndarray], Hypotheses]:
        return self.searcher()

    @cached_property
    def _guess(self) -> Callable[..., Tensor]:
        def guess(seen: Tensor, tokens: Tensor) -> Tensor:
            return ops.argmax(self.network((seen, tokens[:, :-1])), axis=-1)

        return guess if self.eager else compiled(guess)

    @cached_property
    def _mean_patches(self) -> Callable[..., Tensor]:
        def means(seen: Tensor) -> Tensor:
            layers = ops.stack(self.network.encoder_layers(seen), axis=1)
            return ops.mean(ops.cast(layers, "float32"), axis=2)

        return means if self.eager else compiled(means)
