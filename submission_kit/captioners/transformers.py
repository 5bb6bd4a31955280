"""R2Gen, M2T and VisualGPT, each with the recipe of its original program."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np
from safetensors.numpy import load_file

from evaluator.text import r2gen_vocabulary
from submission_kit.captioners.base import Count, Rate
from submission_kit.captioners.language_model import pretrained_files
from submission_kit.captioners.trained import Trained, TrainedSettings, Whole
from submission_kit.networks.tokenizers import BytePairs, Tokenizer, Words
from submission_kit.vision.weights import Source

if TYPE_CHECKING:
    import keras

    from submission_kit.networks.decoder import Decoder
    from submission_kit.networks.training import Update


class R2GenSettings(TrainedSettings, frozen=True):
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


class R2GenCaptioner(Trained[R2GenSettings]):
    settings_type = R2GenSettings
    rule = "archive"
    drops_last_batch = collapses_repeats = False

    def new_tokenizer(self, captions: Sequence[str]) -> Tokenizer:
        return Words.in_r2gen_order(r2gen_vocabulary(captions, self.settings.minimum_count))

    def new_decoder(self, tokenizer: Tokenizer, **sizes: Any) -> "Decoder":
        from submission_kit.networks.r2gen import R2Gen

        names = ("memory_slots", "memory_heads", "patch_dropout")
        return R2Gen(tokenizer.size, **sizes, **{n: getattr(self.settings, n) for n in names})

    def new_backbone(self, checkpoint: Mapping[str, np.ndarray]) -> "keras.Model":
        from submission_kit.networks.originals import r2gen_resnet

        if checkpoint:
            return r2gen_resnet(checkpoint, self.settings.checkpoint)
        return super().new_backbone(checkpoint)

    def update(self, variables: Sequence[Any], rate: float, steps_per_epoch: int) -> "Update":
        from submission_kit.networks.optimisers import amsgrad

        settings = self.settings
        decay_steps = settings.decay_epochs * steps_per_epoch
        return amsgrad(variables, rate, decay_steps, settings.clip_value, settings.weight_decay)


class M2TSettings(TrainedSettings, frozen=True):
    """`learning_rate` multiplies the Transformer's schedule, which peaks at `warmup_steps`."""

    batch_size: Count = 50
    learning_rate: Rate = 1.0
    self_critical: bool = True
    memory_slots: Whole = 40
    warmup_steps: Count = 10_000


class M2TCaptioner(Trained[M2TSettings]):
    settings_type = M2TSettings

    def new_tokenizer(self, captions: Sequence[str]) -> Tokenizer:
        return Words.by_frequency(self.cleaned(captions), self.settings.minimum_count)

    def new_decoder(self, tokenizer: Tokenizer, **sizes: Any) -> "Decoder":
        from submission_kit.networks.m2t import M2T

        slots, positions = self.settings.memory_slots, self.settings.max_words + 1
        return M2T(tokenizer.size, **sizes, memory_slots=slots, max_positions=positions)

    def update(self, variables: Sequence[Any], rate: float, steps_per_epoch: int) -> "Update":
        from submission_kit.networks.optimisers import WarmUp, warmed_up_adam

        scale = rate * self.settings.hidden_dim**-0.5
        return warmed_up_adam(variables, WarmUp(scale, self.settings.warmup_steps, steps_per_epoch))

    def cnn_update(self, variables: Sequence[Any], steps_per_epoch: int) -> "Update":
        from submission_kit.networks.optimisers import adam

        return adam(variables, self.settings.cnn_learning_rate)


class VisualGPTSettings(TrainedSettings, frozen=True):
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


class VisualGPTCaptioner(Trained[VisualGPTSettings]):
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
        from submission_kit.networks.originals import load_gpt2
        from submission_kit.networks.visualgpt import VisualGPT

        sizes |= {"padding_id": tokenizer.padding_id, "threshold": self.settings.threshold}
        network = VisualGPT(tokenizer.size, **sizes)
        if weights := self.gpt2.get("model.safetensors"):
            load_gpt2(network, load_file(weights), weights)
        return network

    def update(self, variables: Sequence[Any], rate: float, steps_per_epoch: int) -> "Update":
        from submission_kit.networks.optimisers import adam

        return adam(variables, rate, self.settings.clip_norm)

    def self_critical_update(self, variables: Sequence[Any]) -> "Update":
        return self.update(variables, self.settings.self_critical_rate, steps_per_epoch=1)
