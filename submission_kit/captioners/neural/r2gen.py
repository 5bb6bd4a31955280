"""R2Gen, with the recipe of its original program."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np

from evaluator.text.preprocessing import r2gen_vocabulary
from submission_kit.captioners.base import Count, Rate
from submission_kit.captioners.neural.transformer import Transformer, TransformerSettings
from submission_kit.networks.tokenizers import Tokenizer, Words
from submission_kit.store.weights import Source

if TYPE_CHECKING:
    import keras

    from submission_kit.networks.decoder import Decoder
    from submission_kit.networks.training.step import Update


class R2GenSettings(TransformerSettings, frozen=True):
    """`decay_epochs` is how often the learning rates fall to a tenth."""

    fine_tune_cnn: bool = True
    text: Literal["r2gen", "visualgpt"] = "r2gen"
    minimum_count: Count = 3
    inner_dim: Count = 512
    patience: Count = 51
    memory_slots: Count = 3
    memory_heads: Count = 8
    patch_dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.5
    decay_epochs: Count = 50
    clip_value: Rate = 0.1
    weight_decay: Annotated[float, msgspec.Meta(ge=0)] = 5e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.checkpoint and not self.fine_tune_cnn:
            raise ValueError("R2Gen's checkpoint brings its own CNN, so keep fine_tune_cnn=true")
        if self.hidden_dim % self.memory_heads:
            raise ValueError("hidden_dim must be a multiple of memory_heads")

    def sources(self) -> tuple[Source, ...]:
        return self.checkpoints() or super().sources()


class R2GenCaptioner(Transformer[R2GenSettings]):
    settings_type = R2GenSettings
    rule = "archive"
    drops_last_batch = collapses_repeats = False

    def new_tokenizer(self, captions: Sequence[str]) -> Tokenizer:
        return Words.in_r2gen_order(r2gen_vocabulary(captions, self.settings.minimum_count))

    def new_decoder(self, tokenizer: Tokenizer, **sizes: Any) -> "Decoder":
        from submission_kit.networks.models.r2gen import R2Gen

        names = ("memory_slots", "memory_heads", "patch_dropout")
        return R2Gen(tokenizer.size, **sizes, **{n: getattr(self.settings, n) for n in names})

    def backbone_for(self, checkpoint: Mapping[str, np.ndarray]) -> "keras.Model":
        from submission_kit.networks.conversion import r2gen_resnet

        if checkpoint:
            return r2gen_resnet(checkpoint, self.settings.checkpoint)
        return self.new_backbone()

    def update(self, variables: Sequence[Any], rate: float, steps_per_epoch: int) -> "Update":
        from submission_kit.networks.training.optimisers import amsgrad

        settings = self.settings
        decay_steps = settings.decay_epochs * steps_per_epoch
        return amsgrad(variables, rate, decay_steps, settings.clip_value, settings.weight_decay)
