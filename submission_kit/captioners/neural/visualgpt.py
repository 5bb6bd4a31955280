"""VisualGPT, with the recipe of its original program."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from safetensors.numpy import load_file

from submission_kit.captioners.base import Count, Rate
from submission_kit.captioners.neural.language_model import pretrained_files
from submission_kit.captioners.neural.transformer import Transformer, TransformerSettings
from submission_kit.networks.tokenizers import BytePairs, Tokenizer, Words
from submission_kit.store.weights import Source

if TYPE_CHECKING:
    from submission_kit.networks.decoder import Decoder
    from submission_kit.networks.training.step import Update


class VisualGPTSettings(TransformerSettings, frozen=True):
    """Attributes:
    language_model: `declared` for GPT-2, a folder with its files, or `none` for random weights
        and a vocabulary of words, which allows other sizes.
    threshold: the paper's tau.
    """

    hidden_dim: Annotated[int, msgspec.Meta(ge=2)] = 768
    heads: Count = 12
    layer_count: Count = 12
    batch_size: Count = 25
    passes: Count = 5
    self_critical: bool = True
    self_critical_rate: Rate = 1e-5
    language_model: str = "declared"
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.2
    clip_norm: Rate = 1.0

    def gpt2(self) -> dict[str, Source]:
        return (
            {} if self.language_model == "none" else pretrained_files("gpt2", self.language_model)
        )

    def sources(self) -> tuple[Source, ...]:
        return (*super().sources(), *self.gpt2().values())


class VisualGPTCaptioner(Transformer[VisualGPTSettings]):
    settings_type = VisualGPTSettings

    @property
    def gpt2(self) -> dict[str, Path]:
        sources = {} if self.context.trial else self.settings.gpt2()
        return {name: self.context.weights[source].path for name, source in sources.items()}

    def new_tokenizer(self, captions: Sequence[str]) -> Tokenizer:
        if self.gpt2:
            return BytePairs.read(self.gpt2).for_visualgpt()
        return Words.by_frequency(self.cleaned(captions), self.settings.minimum_count)

    def new_decoder(self, tokenizer: Tokenizer, **sizes: Any) -> "Decoder":
        from submission_kit.networks.conversion import load_gpt2
        from submission_kit.networks.models.visualgpt import VisualGPT

        sizes |= {"padding_id": tokenizer.padding_id, "threshold": self.settings.threshold}
        network = VisualGPT(tokenizer.size, **sizes)
        if weights := self.gpt2.get("model.safetensors"):
            load_gpt2(network, load_file(weights), weights)
        return network

    def update(self, variables: Sequence[Any], rate: float, steps_per_epoch: int) -> "Update":
        from submission_kit.networks.training.optimisers import adam

        return adam(variables, rate, self.settings.clip_norm)

    def self_critical_update(self, variables: Sequence[Any]) -> "Update":
        return self.update(variables, self.settings.self_critical_rate, steps_per_epoch=1)
