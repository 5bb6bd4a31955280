"""R2Gen as a method."""

from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from submission_kit.captioners.base import Count, Rate
from submission_kit.captioners.neural.captioner import NeuralCaptioner
from submission_kit.captioners.neural.settings import TransformerSettings
from submission_kit.store.weights import Source

if TYPE_CHECKING:
    from submission_kit.captioners.neural.recipe import Recipe


class R2GenSettings(TransformerSettings, frozen=True):
    """R2Gen's settings. The defaults are those of its original program for IU X-Ray.

    Attributes:
        memory_slots: The rows of the relational memory.
        memory_heads: The attention heads of the relational memory.
        patch_dropout: The dropout on the projected patches.
        decay_epochs: The learning rates fall to a tenth after every so many epochs.
        clip_value: The limit on each element of the gradient.
        weight_decay: The weight of the L2 penalty.
    """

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


class R2GenCaptioner(NeuralCaptioner[R2GenSettings]):
    """R2Gen, the memory-driven Transformer: Chen et al. 2020, arxiv.org/abs/2010.16056."""

    settings_type = R2GenSettings

    def new_recipe(self) -> Recipe:
        from submission_kit.captioners.neural import recipes

        return recipes.r2gen(self.settings, self.context.weights)
