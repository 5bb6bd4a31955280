"""The Meshed-Memory Transformer (M2T) as a method."""

from typing import TYPE_CHECKING

from submission_kit.captioners.base import Count, Rate, Whole
from submission_kit.captioners.neural.captioner import NeuralCaptioner
from submission_kit.captioners.neural.settings import TransformerSettings

if TYPE_CHECKING:
    from submission_kit.captioners.neural.recipe import Recipe


class M2TSettings(TransformerSettings, frozen=True):
    """M2T's settings. The defaults are those of its original program.

    Attributes:
        learning_rate: Multiplies the Transformer's schedule, which rises and then falls.
        memory_slots: The learned keys and values that each encoder layer also attends to.
        warmup_steps: The step at which the learning rate peaks.
    """

    batch_size: Count = 50
    learning_rate: Rate = 1.0
    self_critical: bool = True
    memory_slots: Whole = 40
    warmup_steps: Count = 10_000


class M2TCaptioner(NeuralCaptioner[M2TSettings]):
    """The Meshed-Memory Transformer: Cornia et al. 2020, arxiv.org/abs/1912.08226."""

    settings_type = M2TSettings

    def new_recipe(self) -> Recipe:
        from submission_kit.captioners.neural import recipes

        return recipes.m2t(self.settings, self.context.weights)
