"""A CNN and a recurrent decoder: the thesis's two encoder-decoders, and UMass's."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import msgspec

from evaluator.errors import InputError
from evaluator.text.preprocessing import UNKNOWN, imageclef_tokens, umass_tokens
from submission_kit.captioners.base import Count, Labelled, Whole, captions_of
from submission_kit.captioners.neural.trained import FIRST_STAGE, Trained, TrainedSettings
from submission_kit.captioners.stems import commonest_words, unstemmed
from submission_kit.networks import devices
from submission_kit.networks.tokenizers import Tokenizer, Words
from submission_kit.networks.training.config import TrainingConfig
from submission_kit.progress import note
from submission_kit.store.folders import CHECKPOINT_SUFFIX
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.framing import Augmentation, random_crop

if TYPE_CHECKING:
    from submission_kit.networks.decoder import Decoder
    from submission_kit.networks.training.step import Update


class Network(NamedTuple):
    name: str
    attends: bool


NETWORKS = {
    "attention-gru": Network("AttentionGRU", attends=True),
    "merge-lstm": Network("MergeLSTM", attends=False),
    "show-and-tell": Network("ShowAndTell", attends=False),
    "show-attend-tell": Network("ShowAttendTell", attends=True),
}
TOKENS = {"stems": imageclef_tokens, "umass": umass_tokens}
MILESTONE_FILE = "milestone.safetensors"
LOOSE_SPACE = re.compile(r" (?=[.,;:!?%)\]](?: |$))|(?<=[(\[]) ")


class RecurrentSettings(TrainedSettings, frozen=True):
    """Attributes:
    tuned_blocks: how many of the encoder's last blocks `fine_tune_cnn` trains.
    crop: resize to 256 and keep the centre 224. With `augment`, training takes a random 224.
    text: `stems` as ImageCLEF scores them, or `umass`: lower case, with punctuation as tokens.
    most_words: the size of the vocabulary, if it is to be limited.
    decay_epochs: how often the learning rate falls to a tenth, if ever.
    keep_best: end with the epoch that scores best on dev, and not with the last.
    milestone: a shorter run's `epochs`. Its state is cached, and a longer one goes on from it.
    keep_unknown: write `<unk>` where the network does. This changes no training.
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
    keep_unknown: bool = False

    def __post_init__(self) -> None:
        if self.network not in NETWORKS:
            raise ValueError(f"network must be one of: {', '.join(NETWORKS)}")
        if self.augment and not self.crop:
            raise ValueError("augment takes random crops, so it needs crop=true")

    @property
    def spec(self) -> FeatureSpec:
        attends = NETWORKS[self.network].attends
        return FeatureSpec(self.encoder, self.weights, self.resize, attends, self.crop)

    @property
    def augmentation(self) -> Augmentation | None:
        return random_crop if self.augment else None

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"keep_unknown": None}


class Recurrent(Trained[RecurrentSettings]):
    settings_type = RecurrentSettings
    rule = "mean"
    bucketed = True
    trial_sizes: ClassVar = {"hidden_dim": 8, "embedding_dim": 8, "max_words": 8}

    def fit(self, data: Labelled) -> None:
        settings = self.settings
        checkpoint = self.folder / f"{FIRST_STAGE}{CHECKPOINT_SUFFIX}"
        if 0 < settings.milestone < settings.epochs and not devices.all_agree(checkpoint.exists()):
            shorter = msgspec.structs.replace(settings, epochs=settings.milestone)
            earlier = Recurrent(shorter, self.context, self.folder / "shorter", {})
            note(f"Two parts: to epoch {settings.milestone}, and on to epoch {settings.epochs}")
            earlier.fit_once(data)
            (earlier.folder / MILESTONE_FILE).replace(checkpoint)
        shutil.rmtree(self.folder / "shorter", ignore_errors=True)

        stemmed = settings.text == "stems"
        self.save("words", commonest_words(captions_of(data.train)) if stemmed else {})
        is_milestone = settings.milestone == settings.epochs
        history = self.first_stage(self._without_long(data), checkpoint_at_end=is_milestone)
        if is_milestone and checkpoint.exists():
            checkpoint.replace(self.folder / MILESTONE_FILE)
        self.save("history", history)

    def cleaned(self, captions: Sequence[str]) -> list[str]:
        return [" ".join(TOKENS[self.settings.text](caption)) for caption in captions]

    def written(self, texts: Sequence[str]) -> list[str]:
        if not self.settings.keep_unknown:
            texts = [text.replace(UNKNOWN, "") for text in texts]
        words = self.load("words", dict[str, str])
        return [LOOSE_SPACE.sub("", unstemmed(text, words)) for text in texts]

    def new_tokenizer(self, captions: Sequence[str]) -> Tokenizer:
        least, most = self.settings.minimum_count, self.settings.most_words
        return Words.by_frequency(self.cleaned(captions), least, most or None)

    def new_network(self, tokenizer: Tokenizer) -> "Decoder":
        from submission_kit.networks.models.from_pixels import FromPixels
        from submission_kit.vision.backbones.building import freeze_all_but

        settings = self.settings
        backbone = self.new_backbone() if settings.from_pixels else None
        module = import_module(
            f"submission_kit.networks.models.{settings.network.replace('-', '_')}"
        )
        decoder = getattr(module, NETWORKS[settings.network].name)(
            tokenizer.size, self.feature_dim(backbone), settings.hidden_dim, settings.embedding_dim
        )
        if backbone is None:
            return decoder
        blocks = settings.tuned_blocks if settings.fine_tune_cnn else 0
        if isinstance(blocks, int):
            freeze_all_but(backbone, blocks)
        return FromPixels(decoder, backbone, settings.spec.architecture.scaling)

    def updates(self, network: "Decoder", steps_per_epoch: int) -> list["Update"]:
        from submission_kit.networks.training.optimisers import adam, stepped

        rate, decay = self.settings.learning_rate, self.settings.decay_epochs * steps_per_epoch
        return [adam(network.trainable_variables, stepped(rate, decay) if decay else rate)]

    def regimen(self, examples: int) -> TrainingConfig:
        return replace(super().regimen(examples), keep_best=self.settings.keep_best)

    def _without_long(self, data: Labelled) -> Labelled:
        # A trial's limit is shrunk too, and would leave nothing.
        if self.settings.long_captions == "cut" or self.context.trial:
            return data
        limit, tokens = self.settings.max_words, TOKENS[self.settings.text]
        kept = [study for study in data.train if len(tokens(study.caption or "")) <= limit]
        if not kept:
            raise InputError(f"Every training caption is over {limit} words. Raise max_words.")
        return replace(data, train=kept)
