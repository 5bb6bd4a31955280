"""A language model fine-tuned on the captions. It sees no image, so it writes one caption."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from evaluator.text.preprocessing import imageclef_tokens
from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Prediction,
    Rate,
    Settings,
    captions_of,
)
from submission_kit.captioners.stems import commonest_words, unstemmed
from submission_kit.datasets.dataset import Views
from submission_kit.store.weights import HubFile, LocalFile, Source

Architecture = Literal["gpt2", "gpt-neo"]

REPOSITORIES = {
    "gpt2": ("openai-community/gpt2", "607a30d783dfa663caf39e06633721c8d4cfcd7e"),
    "gpt-neo": ("EleutherAI/gpt-neo-125m", "21def0189f5705e2521767faed922f1f15e7d7db"),
}
FILES = ("model.safetensors", "vocab.json", "merges.txt")


def pretrained_files(architecture: Architecture, weights: str) -> dict[str, Source]:
    """`weights` is `declared`, or a folder with the three files."""
    if weights == "declared":
        return {name: HubFile(*REPOSITORIES[architecture], name) for name in FILES}
    return {name: LocalFile(Path(weights, name)) for name in FILES}


class LanguageModelSettings(Settings, frozen=True):
    architecture: Architecture = "gpt2"
    weights: str = "declared"
    epochs: Count = 15
    batch_size: Count = 12
    block_size: Annotated[int, msgspec.Meta(ge=2, le=1024)] = 52
    learning_rate: Rate = 3e-5
    packing: Literal["padded", "merged"] = "merged"
    beam_size: Count = 3
    max_tokens: Annotated[int, msgspec.Meta(ge=1, le=1023)] = 52

    def sources(self) -> tuple[Source, ...]:
        return tuple(pretrained_files(self.architecture, self.weights).values())


class LanguageModel(Captioner[LanguageModelSettings]):
    settings_type = LanguageModelSettings
    cached = True

    def fit(self, data: Labelled) -> None:
        from submission_kit.networks.training.language_modelling import fine_tune_and_write

        context, recipe = self.context, msgspec.structs.asdict(self.settings)
        sources = pretrained_files(self.settings.architecture, recipe.pop("weights"))
        captions = captions_of(data.train)
        text, history = fine_tune_and_write(
            [" ".join(imageclef_tokens(caption)) for caption in captions],
            files=None
            if context.trial
            else {name: context.weights[source].path for name, source in sources.items()},
            seed=context.seed,
            precision=context.precision,
            folder=self.folder,
            **recipe,
        )
        self.save("caption", unstemmed(text, commonest_words(captions)))
        self.save("history", history)

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        return [Prediction(self.load("caption", str))] * len(studies)
