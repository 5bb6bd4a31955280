"""VisualGPT as a method."""

from typing import TYPE_CHECKING, Annotated, ClassVar

import msgspec

from submission_kit.captioners.base import Count, Rate
from submission_kit.captioners.neural.captioner import NeuralCaptioner
from submission_kit.captioners.neural.language_model import pretrained_files
from submission_kit.captioners.neural.settings import TransformerSettings
from submission_kit.store.weights import Source

if TYPE_CHECKING:
    from submission_kit.captioners.neural.recipe import Recipe


class VisualGPTSettings(TransformerSettings, frozen=True):
    """VisualGPT's settings. The defaults are those of its original program.

    Attributes:
        language_model: `declared` for GPT-2, a folder with its files, or `none` for random weights
            and a vocabulary of words, which allows other sizes.
        threshold: The paper's tau. A gate that is open less than this closes altogether.
        clip_norm: The limit on the norm of the whole gradient.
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

    paths: ClassVar[tuple[str, ...]] = (*TransformerSettings.paths, "language_model")

    def gpt2(self) -> dict[str, Source]:
        if self.language_model == "none":
            return {}
        return pretrained_files("gpt2", self.language_model)

    def sources(self) -> tuple[Source, ...]:
        return (*super().sources(), *self.gpt2().values())


class VisualGPTCaptioner(NeuralCaptioner[VisualGPTSettings]):
    """VisualGPT, a GPT-2 that attends to images: Chen et al. 2022, arxiv.org/abs/2102.10407."""

    settings_type = VisualGPTSettings

    def new_recipe(self) -> Recipe:
        from submission_kit.captioners.neural import recipes

        return recipes.visualgpt(self.settings, self.context.weights)
