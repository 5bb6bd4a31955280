"""What sets one neural captioner apart from the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from submission_kit.captioners.neural.image_input import ImageInput
from submission_kit.captioners.neural.settings import NetworkSettings
from submission_kit.captioners.neural.text import TextScheme
from submission_kit.networks.decoder import Decoder
from submission_kit.networks.generation import Decoding
from submission_kit.networks.search import Rule
from submission_kit.networks.tokenizers import Tokenizer
from submission_kit.networks.training.step import ParameterGroup


class SelfCritical(NamedTuple):
    """The second stage of a training, which rewards CIDEr-D."""

    optimiser: Callable[[Decoder], ParameterGroup]
    batch_size: int


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network, and how it is trained and searched.

    Attributes:
        tokenizer: Makes the vocabulary from the training captions, as they were written.
        network: Makes the network with its starting weights.
        optimisers: Makes the optimisers of a network, given the steps in an epoch.
        rule: What the beam search does with a hypothesis that has ended.
        training: Fields of `TrainingConfig`, such as `patience`.
        bucketed: Batch captions of like length together.
        drop_long: Leave out a training caption of over `max_words`, in place of cutting it.
        fixed_vocabulary: The starting weights fit only the vocabulary of the training set, so a
            refit adds no words.
    """

    text: TextScheme
    tokenizer: Callable[[Sequence[str]], Tokenizer]
    network: Callable[[Tokenizer, ImageInput], Decoder]
    optimisers: Callable[[Decoder, int], list[ParameterGroup]]
    rule: Rule = "mean"
    training: Mapping[str, Any] = field(default_factory=dict)
    self_critical: SelfCritical | None = None
    bucketed: bool = False
    drop_long: bool = False
    fixed_vocabulary: bool = False

    def decoding(self, settings: NetworkSettings, keep: int = 1) -> Decoding:
        return Decoding(settings.beam_size, self.rule, keep, settings.trigram_penalty)
