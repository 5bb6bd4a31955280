"""The Meshed-Memory Transformer, with the recipe of its original program."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from submission_kit.captioners.base import Count, Rate, Whole
from submission_kit.captioners.neural.transformer import Transformer, TransformerSettings
from submission_kit.networks.tokenizers import Tokenizer, Words

if TYPE_CHECKING:
    from submission_kit.networks.decoder import Decoder
    from submission_kit.networks.training.step import Update


class M2TSettings(TransformerSettings, frozen=True):
    """`learning_rate` multiplies the Transformer's schedule, which peaks at `warmup_steps`."""

    batch_size: Count = 50
    learning_rate: Rate = 1.0
    self_critical: bool = True
    memory_slots: Whole = 40
    warmup_steps: Count = 10_000


class M2TCaptioner(Transformer[M2TSettings]):
    settings_type = M2TSettings

    def new_tokenizer(self, captions: Sequence[str]) -> Tokenizer:
        return Words.by_frequency(self.cleaned(captions), self.settings.minimum_count)

    def new_decoder(self, tokenizer: Tokenizer, **sizes: Any) -> "Decoder":
        from submission_kit.networks.models.m2t import M2T

        slots, positions = self.settings.memory_slots, self.settings.max_words + 1
        return M2T(tokenizer.size, **sizes, memory_slots=slots, max_positions=positions)

    def update(self, variables: Sequence[Any], rate: float, steps_per_epoch: int) -> "Update":
        from submission_kit.networks.training.optimisers import WarmUp, warmed_up_adam

        scale = rate * self.settings.hidden_dim**-0.5
        return warmed_up_adam(variables, WarmUp(scale, self.settings.warmup_steps, steps_per_epoch))

    def cnn_update(self, variables: Sequence[Any], steps_per_epoch: int) -> "Update":
        from submission_kit.networks.training.optimisers import adam

        return adam(variables, self.settings.cnn_learning_rate)
