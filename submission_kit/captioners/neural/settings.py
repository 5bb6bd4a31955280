"""The settings that the neural captioners share. Nothing here imports Keras."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import msgspec

from submission_kit.captioners.base import Count, Rate, Settings, Whole
from submission_kit.captioners.neural.image_input import ImageInput, TunableEncoder
from submission_kit.store.weights import LocalFile, Source
from submission_kit.vision.encoders import FeatureSpec, Resize
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.framing import Augmentation, random_crop_and_mirror

MOST_TOKENS = 1024  # GPT-2's positions
WIDEST_BEAM = 64
# The stages of a training.
CROSS_ENTROPY, SELF_CRITICAL = "cross-entropy", "self-critical"

BeamSize = Annotated[int, msgspec.Meta(ge=1, le=WIDEST_BEAM)]
Penalty = Annotated[float, msgspec.Meta(ge=0, le=1000)]


class NetworkSettings(TunableEncoder, Settings, frozen=True):
    """The settings of every network that writes captions from images.

    Attributes:
        encoder: The pretrained image encoder.
        weights: The encoder's weights: `declared` for the published ones, or a file.
        resize: The filter that brings an image to the encoder's size.
        fine_tune_cnn: Train the encoder too. Otherwise its features come from the cache.
        views: The most images of a study that the network takes.
        minimum_count: A word that is rarer than this in training becomes `<unk>`.
        max_words: The length at which a caption is cut.
        hidden_dim: The width of the decoder.
        epochs: The most passes over the training set.
        batch_size: The studies in each step of training.
        passes: Accumulate each batch's gradient over this many parts, to save memory.
        learning_rate: The optimiser's step size.
        training_beam_size: The beam that captions dev after each epoch, to choose among them, and
            that self-critical training compares.
        refit: Once dev has chosen the number of epochs, train again on all labelled studies for
            the final predictions.
        beam_size: The beam of the predictions. 1 is greedy. Changing it retrains nothing.
        trigram_penalty: Taken from a word's log-probability for each time that the three words
            that it ends are already in the caption. Changing it retrains nothing.
        keep_unknown: Write `<unk>` where the network does. Changing it retrains nothing.
    """

    encoder: str = "TorchResNet101"
    weights: str = "declared"
    resize: Resize = "bilinear"
    fine_tune_cnn: bool = False
    views: Count = 2
    minimum_count: Count = 5
    max_words: Annotated[int, msgspec.Meta(ge=2, le=MOST_TOKENS)] = 60
    hidden_dim: Annotated[int, msgspec.Meta(ge=2)] = 512
    epochs: Count = 100
    batch_size: Count = 16
    passes: Count = 1
    learning_rate: Rate = 1e-4
    training_beam_size: BeamSize = 3
    refit: bool = False
    beam_size: BeamSize = 3
    trigram_penalty: Penalty = 0.0
    keep_unknown: bool = False

    prediction_only: ClassVar[tuple[str, ...]] = ("beam_size", "trigram_penalty", "keep_unknown")

    @property
    def max_length(self) -> int:
        """Where a caption is cut, counting its start and end as words."""
        return self.max_words + 2

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec(self.encoder, self.weights, self.resize, patches=True)

    @property
    def augmentation(self) -> Augmentation | None:
        return None

    @property
    def from_pixels(self) -> bool:
        return self.fine_tune_cnn or self.augmentation is not None

    def image_input(self, bank: FeatureBank, views: int) -> ImageInput:
        return ImageInput(bank, self.spec, views, self.from_pixels, self.augmentation)

    def for_training(self) -> Self:
        """The settings that validation decodes with, which ignore the `prediction_only` ones."""
        defaults = {about.name: about.default for about in msgspec.structs.fields(self)}
        decoding = {name: defaults[name] for name in self.prediction_only}
        return msgspec.structs.replace(self, **decoding | {"beam_size": self.training_beam_size})


class TransformerSettings(NetworkSettings, frozen=True):
    """What R2Gen, M2T and VisualGPT share.

    Attributes:
        fine_tune_cnn: Train the encoder too, on random crops and mirror images. Otherwise its
            patches come from the cache.
        checkpoint: A `.pth` file of the original program to start from. `epochs=0` keeps it.
        text: How captions are cleaned. `r2gen` keeps full stops, and `visualgpt` drops them.
        max_words: The length at which a caption is cut, its start token included.
        inner_dim: The width of the feed-forward layers.
        heads: The attention heads of each layer.
        layer_count: The decoder's layers, and in R2Gen the encoder's too.
        dropout: The share of activations that training drops.
        epochs: The most passes over the training set, in both stages together.
        patience: A stage ends after this many epochs without a better dev score.
        cnn_learning_rate: The step size for a fine-tuned encoder.
        self_critical: Follow the cross-entropy stage with one that rewards CIDEr-D.
        self_critical_rate: The step size of that stage.
        self_critical_batch_size: The studies in each step of that stage.
    """

    checkpoint: str = ""
    text: Literal["r2gen", "visualgpt"] = "visualgpt"
    inner_dim: Count = 2048
    heads: Count = 8
    layer_count: Count = 3
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=0.5)] = 0.1
    epochs: Whole = 100
    patience: Count = 5
    cnn_learning_rate: Rate = 5e-5
    self_critical: bool = False
    self_critical_rate: Rate = 5e-6
    self_critical_batch_size: Count = 10
    keep_unknown: bool = True

    toy_sizes: ClassVar[Mapping[str, Any]] = {
        "hidden_dim": 16,
        "inner_dim": 16,
        "heads": 2,
        "layer_count": 1,
        "max_words": 8,
        "passes": 1,
    }

    def __post_init__(self) -> None:
        if self.hidden_dim % self.heads:
            raise ValueError("hidden_dim must be a multiple of heads")
        if not (self.epochs or self.checkpoint):
            raise ValueError("epochs=0 needs a checkpoint, or the network would stay random")
        if self.self_critical and self.training_beam_size == 1:
            raise ValueError(
                "self_critical compares beams, so it needs a training_beam_size above 1"
            )

    @property
    def max_length(self) -> int:
        return self.max_words

    @property
    def augmentation(self) -> Augmentation | None:
        return random_crop_and_mirror if self.fine_tune_cnn else None

    def sources(self) -> tuple[Source, ...]:
        return (self.spec.source, *self.checkpoints())

    def checkpoints(self) -> tuple[Source, ...]:
        return (LocalFile(Path(self.checkpoint)),) if self.checkpoint else ()
