"""A CNN and a recurrent decoder: the thesis's two encoder-decoders, and UMass's."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import msgspec

from submission_kit.captioners.base import Count, Labelled, Whole
from submission_kit.captioners.neural.captioner import NeuralCaptioner
from submission_kit.captioners.neural.settings import CROSS_ENTROPY, NetworkSettings
from submission_kit.networks import devices
from submission_kit.progress import note
from submission_kit.store.folders import CHECKPOINT_SUFFIX
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.framing import Augmentation, random_crop

if TYPE_CHECKING:
    from submission_kit.captioners.neural.recipe import Recipe

# Whether each network attends to patches. The others take the pooled image.
ATTENDS = {
    "attention-gru": True,
    "merge-lstm": False,
    "show-and-tell": False,
    "show-attend-tell": True,
}
MILESTONE_FILE = "milestone.safetensors"


class RecurrentSettings(NetworkSettings, frozen=True):
    """The settings of the recurrent decoders.

    Attributes:
        network: `attention-gru`, `merge-lstm`, `show-and-tell` or `show-attend-tell`.
        tuned_blocks: How many of the encoder's last blocks `fine_tune_cnn` trains.
        crop: Resize each image to 256 pixels and keep the central 224.
        augment: Train on a random crop in place of the central one.
        text: `stems` as ImageCLEF scores them, or `umass`: lower case, with punctuation as tokens.
        most_words: The size of the vocabulary. 0 sets no limit.
        long_captions: Whether to `cut` or to `drop` a training caption of over `max_words`.
        embedding_dim: The width of a word's vector.
        decay_epochs: The learning rate falls to a tenth after every so many epochs. 0 is never.
        keep_best: End with the epoch that scores best on dev, and not with the last.
        milestone: The epoch at which the training's state is cached, so that a run with more
            `epochs` goes on from a shorter one. 0 is none.
    """

    network: str = "show-and-tell"
    tuned_blocks: Count | Literal["all"] = "all"
    crop: bool = False
    augment: bool = False
    text: Literal["stems", "umass"] = "umass"
    most_words: Whole = 0
    long_captions: Literal["cut", "drop"] = "cut"
    embedding_dim: Count = 256
    decay_epochs: Whole = 0
    keep_best: bool = True
    milestone: Whole = 0

    toy_sizes: ClassVar[Mapping[str, Any]] = {
        "hidden_dim": 8,
        "embedding_dim": 8,
        "max_words": 8,
        "long_captions": "cut",  # At that length, dropping would leave no caption.
        "passes": 1,
    }

    def __post_init__(self) -> None:
        if self.network not in ATTENDS:
            raise ValueError(f"network must be one of: {', '.join(ATTENDS)}")
        if self.augment and not self.crop:
            raise ValueError("augment takes random crops, so it needs crop=true")

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec(
            self.encoder, self.weights, self.resize, ATTENDS[self.network], self.crop
        )

    @property
    def augmentation(self) -> Augmentation | None:
        return random_crop if self.augment else None


class Recurrent(NeuralCaptioner[RecurrentSettings]):
    """An LSTM or GRU that writes from a CNN's features."""

    settings_type = RecurrentSettings

    def new_recipe(self) -> Recipe:
        from submission_kit.captioners.neural import recipes

        return recipes.recurrent(self.settings)

    def train(self, data: Labelled, *, keep_checkpoint: bool = False) -> None:
        """A run that ends at the milestone keeps its last state, for longer runs to go on from."""
        milestone, epochs = self.settings.milestone, self.settings.epochs
        checkpoint = self.folder / f"{CROSS_ENTROPY}{CHECKPOINT_SUFFIX}"
        if 0 < milestone < epochs and not devices.all_agree(checkpoint.exists()):
            note(f"Two parts: to epoch {milestone}, and on to epoch {epochs}")
            self._state_at_milestone(data).replace(checkpoint)
        shutil.rmtree(self.folder / "shorter", ignore_errors=True)
        super().train(data, keep_checkpoint=keep_checkpoint or milestone == epochs)
        if milestone == epochs:
            checkpoint.replace(self.folder / MILESTONE_FILE)

    def _state_at_milestone(self, data: Labelled) -> Path:
        settings = msgspec.structs.replace(self.settings, epochs=self.settings.milestone)
        shorter = Recurrent(settings, self.context, self.folder / "shorter", {})
        self.context.fit(shorter, data)
        return shorter.folder / MILESTONE_FILE
