"""A language model fine-tuned on the captions. It sees no image, so it writes one caption."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import msgspec

from submission_kit import hardware
from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Prediction,
    Rate,
    Settings,
    captions_of,
)
from submission_kit.captioners.neural.refit import fit_without_refit, model_folder
from submission_kit.captioners.neural.settings import WIDEST_BEAM, BeamSize, Penalty
from submission_kit.datasets.dataset import Study, Views
from submission_kit.networks.training.config import History
from submission_kit.store import keys
from submission_kit.store.folders import remove_leftovers
from submission_kit.store.weights import HubFile, LocalFile, Source

if TYPE_CHECKING:
    from submission_kit.captioners.neural.model import CaptionModel
    from submission_kit.networks.generation import Decoding

Architecture = Literal["gpt2", "gpt-neo"]
Packing = Literal["padded", "merged"]

REPOSITORIES = {
    "gpt2": ("openai-community/gpt2", "607a30d783dfa663caf39e06633721c8d4cfcd7e"),
    "gpt-neo": ("EleutherAI/gpt-neo-125m", "21def0189f5705e2521767faed922f1f15e7d7db"),
}
SHA256 = {
    "gpt2": {
        "model.safetensors": "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
        "vocab.json": "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
        "merges.txt": "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
    },
    "gpt-neo": {
        "model.safetensors": "52738cbfb54e25a232598242f60ef19ee193d36090b98fe649b10c02724b3521",
        "vocab.json": "03087853bc70c618b66e7c7a43e787d2db4c469416beac9a483e53dad1f72f27",
        "merges.txt": "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
    },
}


def pretrained_files(architecture: Architecture, weights: str) -> dict[str, Source]:
    """The model's weights and tokenizer. `weights` is `declared`, or a folder that has them."""
    files = SHA256[architecture]
    if weights == "declared":
        return {name: HubFile(*REPOSITORIES[architecture], name, files[name]) for name in files}
    return {name: LocalFile(Path(weights, name)) for name in files}


class LanguageModelSettings(Settings, frozen=True):
    """The settings of a language model that is fine-tuned on captions alone.

    Attributes:
        architecture: GPT-2 small or GPT-Neo 125M.
        weights: `declared` for the published model, or a folder with its files.
        epochs: The passes over the training captions.
        batch_size: The blocks of text in each step.
        block_size: The tokens in each block.
        learning_rate: Adam's step size.
        packing: `padded` gives each caption a block. `merged` cuts blocks from all in a row.
        refit: Train again on all labelled studies for the final predictions.
        beam_size: The beam of the predictions. 1 is greedy. Changing it retrains nothing.
        trigram_penalty: Taken from a token's log-probability for each time that the three tokens
            that it ends are already in the caption. Changing it retrains nothing.
        max_tokens: The most tokens to write. Changing it retrains nothing.
    """

    architecture: Architecture = "gpt2"
    weights: str = "declared"
    epochs: Count = 15
    batch_size: Count = 12
    block_size: Annotated[int, msgspec.Meta(ge=2, le=1024)] = 52
    learning_rate: Rate = 3e-5
    packing: Packing = "merged"
    refit: bool = False
    beam_size: BeamSize = 3
    trigram_penalty: Penalty = 0.0
    max_tokens: Annotated[int, msgspec.Meta(ge=1, le=1023)] = 52

    prediction_only: ClassVar[tuple[str, ...]] = ("beam_size", "trigram_penalty", "max_tokens")

    def files(self) -> dict[str, Source]:
        return pretrained_files(self.architecture, self.weights)

    def sources(self) -> tuple[Source, ...]:
        return tuple(self.files().values())

    def sources_to_predict(self) -> tuple[Source, ...]:
        return ()


class LanguageModel(Captioner[LanguageModelSettings]):
    """GPT-2 or GPT-Neo, which gives every study the likeliest caption."""

    settings_type = LanguageModelSettings
    cached = True

    def fit(self, data: Labelled) -> None:
        if self.settings.refit and data.final:
            folder = fit_without_refit(self, data)
            self._fine_tune(data.everything, data, folder)
            remove_leftovers(folder)
        else:
            self.save("history", self._fine_tune(data.train, data, self.folder))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [best for best, *_ in self.candidates(studies, 1, final=final)]

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        if self._is_caption_only():
            return [[Prediction(self.load("caption", str))]] * len(studies)
        model = self._model(final)
        decoding = self._decoding(min(count, WIDEST_BEAM, model.generator.tokenizer.size - 1))
        search = partial(model.captions, [()], decoding, keep_unknown=True)
        (found,) = self.context.once((self, id(model), decoding), search)
        # The probability of a caption that every study gets says nothing about any one of them.
        return [[Prediction(caption.text) for caption in found]] * len(studies)

    def complete(self, studies: Sequence[Views], prefix: str) -> list[Prediction] | None:
        if self._is_caption_only():
            return None
        return self._model(final=True).complete([()], prefix, self._decoding()) * len(studies)

    def _is_caption_only(self) -> bool:
        """Whether the folder holds only the caption and no network, as those of format 1 do."""
        return (self.folder / "caption.json").exists()

    def _decoding(self, keep: int = 1) -> Decoding:
        from submission_kit.networks.generation import Decoding

        settings = self.settings
        return Decoding(max(settings.beam_size, keep), "mean", keep, settings.trigram_penalty)

    def _fine_tune(self, studies: Sequence[Study], data: Labelled, folder: Path) -> History:
        hardware.prepare_to_train()
        from submission_kit.captioners.neural.language_modelling import fine_tune

        model_key = self.key(data, without=(*self.settings.prediction_only, "epochs"))
        key = keys.checkpoint_key(model_key, self.settings.architecture)
        return fine_tune(captions_of(studies), self.settings, self.context, folder, key)

    def _model(self, final: bool) -> CaptionModel:
        hardware.prepare()
        from submission_kit.captioners.neural.language_modelling import load_model

        folder = model_folder(self, final=final)
        load = partial(load_model, folder, self.settings.max_tokens, self.context)
        return self.context.once((self, folder), load)
