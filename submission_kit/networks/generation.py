"""A network with its tokenizer and search: images in, text out."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from evaluator.errors import InputError
from submission_kit.compiling import compiled
from submission_kit.datasets.dataset import Views
from submission_kit.networks.batching import Mapper, in_batches
from submission_kit.networks.decoder import Decoder
from submission_kit.networks.layers import FORBIDDEN, Tensor
from submission_kit.networks.search import BeamSearch, Rule
from submission_kit.networks.stepping import Hypotheses
from submission_kit.networks.tokenizers import Tokenizer, padded, text_of

# Each length of batch is compiled anew, so lengths are rounded up to a multiple or half of this.
LENGTH_STEP = 32

# A network's input for some studies. With a generator, the images may be augmented.
ImageLoader = Callable[[Sequence[Views], np.random.Generator | None], np.ndarray | None]


@dataclass(frozen=True)
class Decoding:
    """The options of a `BeamSearch`, which explains them."""

    width: int
    rule: Rule
    keep: int = 1
    trigram_penalty: float = 0.0
    training: bool = False


class Generated(NamedTuple):
    """A caption in the network's own words, and the mean probability of the tokens it chose."""

    text: str
    confidence: float


@dataclass
class CaptionGenerator:
    """Writes captions of at most `steps` tokens with a network. `eager` skips compiling."""

    network: Decoder
    tokenizer: Tokenizer
    load_images: ImageLoader
    steps: int
    eager: bool = False
    _searches: dict[tuple[Decoding, int], BeamSearch] = field(default_factory=dict, init=False)

    def generate(
        self,
        studies: Sequence[Views],
        decoding: Decoding,
        prompt: Sequence[int] = (),
        mapper: Mapper = map,
    ) -> list[list[Generated]]:
        """Each study's best captions, which begin with the tokens of `prompt`."""

        def write(batch: list[Views]) -> list[list[Generated]]:
            found = self.search(self.load_images(batch, None), len(batch), decoding, prompt)
            return [self._texts(Hypotheses(*own), prompt) for own in zip(*found, strict=True)]

        distinct = list(dict.fromkeys(studies))
        written = dict(
            zip(distinct, in_batches(write, distinct, "Captioning", mapper), strict=True)
        )
        return [list(map(Generated._make, written[views])) for views in studies]

    def search(
        self, inputs: Any, count: int, decoding: Decoding, prompt: Sequence[int] = ()
    ) -> Hypotheses:
        """The beam search for one batch of `count` studies."""
        self.require_room_for(decoding.width)
        steps, end_id = self.steps - len(prompt), self.tokenizer.end_id
        if (decoding, steps) not in self._searches:
            self._searches[decoding, steps] = BeamSearch(
                self.network, steps=steps, end_id=end_id, eager=self.eager, **asdict(decoding)
            )
        prompts = np.tile([self.tokenizer.start_id, *prompt], (count, 1))
        return self._searches[decoding, steps](inputs, prompts)

    def require_room_for(self, width: int) -> None:
        if self.tokenizer.size <= width:
            raise InputError(
                f"The training captions give {self.tokenizer.size} tokens, too few for a beam of "
                f"{width}. Lower minimum_count, or give more captions."
            )

    def next_word_accuracy(self, studies: Sequence[Views], captions: Sequence[list[int]]) -> float:
        """The share of words that the network ranks first, given the words before them.

        A word of several tokens needs all of them right, and an unknown word is never right.
        """

        def judge(rows: list[int]) -> list[list[bool]]:
            inputs = self.load_images([studies[row] for row in rows], None)
            tokens = self.token_batch([captions[row] for row in rows])["tokens"]
            guesses = ops.convert_to_numpy(self._likeliest_tokens(inputs, tokens)).tolist()
            return [
                self.tokenizer.words_right(captions[row][1:], guessed)
                for row, guessed in zip(rows, guesses, strict=True)
            ]

        judged = in_batches(judge, range(len(studies)), "Next-word accuracy")
        return sum(map(sum, judged)) / max(sum(map(len, judged)), 1)

    def mean_patches(self, studies: Sequence[Views]) -> np.ndarray:
        """The mean patch after each layer of the encoder, `[study, layer, d]`."""

        def encode(batch: list[Views]) -> Any:
            return ops.convert_to_numpy(self._mean_patches(self.load_images(batch, None)))

        return np.stack(in_batches(encode, studies, "Encoding"))

    def padded_length(self, length: int) -> int:
        step = LENGTH_STEP if length > LENGTH_STEP // 2 else LENGTH_STEP // 2
        return max(length, min(length + -length % step, self.steps))

    def token_batch(self, captions: Sequence[Sequence[int]]) -> dict[str, np.ndarray]:
        length = self.padded_length(max(map(len, captions)))
        return padded(captions, length, self.tokenizer.padding_id)

    def _texts(self, found: Hypotheses, prompt: Sequence[int]) -> list[Generated]:
        """One study's hypotheses, without the places that the search left empty."""
        return [
            Generated(
                text_of(self.tokenizer, np.array([*prompt, *ids])),
                float(np.exp(log_probabilities[:length]).mean()),
            )
            for place, (ids, log_probabilities, length, score) in enumerate(
                zip(*found, strict=True)
            )
            if place == 0 or score > FORBIDDEN / self.steps / 2
        ]

    @cached_property
    def _likeliest_tokens(self) -> Callable[..., Tensor]:
        def likeliest(inputs: Tensor, tokens: Tensor) -> Tensor:
            return ops.argmax(self.network((inputs, tokens[:, :-1])), axis=-1)

        return compiled(likeliest, self.network.variables, self.eager)

    @cached_property
    def _mean_patches(self) -> Callable[..., Tensor]:
        def means(inputs: Tensor) -> Tensor:
            layers = ops.stack(self.network.encoder_layers(inputs), axis=1)
            return ops.mean(ops.cast(layers, "float32"), axis=2)

        return compiled(means, self.network.variables, self.eager)
