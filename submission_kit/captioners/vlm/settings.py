"""The settings of `vlm`, and where its pretrained model comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import msgspec

from evaluator.errors import InputError
from submission_kit import hardware
from submission_kit.captioners.base import Count, Rate, Settings
from submission_kit.store.weights import PretrainedModel, Source, UnreachableWeights

ADAPTER_FILE = "adapter.safetensors"
MEDGEMMA_ACCESS = (
    "MedGemma is gated. Accept Google's Health AI Developer Foundations terms on that page, and "
    "sign in with `hf auth login` or HF_TOKEN. Or download the KerasHub preset from "
    "https://www.kaggle.com/models/keras/medgemma and give its folder as the setting `model`. "
    "Tuning it takes about 17 GB on a GPU, in bfloat16. The run `captions` needs no GPU."
)

# KerasHub's names for the linear layers of a decoder block.
LayerName = Literal[
    "query", "key", "value", "attention_output", "ffw_gating", "ffw_gating_2", "ffw_linear"
]
LayerNames = Annotated[tuple[LayerName, ...], msgspec.Meta(min_length=1)]


@dataclass(frozen=True)
class GatedModel(PretrainedModel):
    """A model that may be MedGemma, which is large and only for those who accept its terms."""

    needs_gpu: bool = field(default=False, compare=False)

    def folder(self, *, retry: bool = True) -> Path:
        if not self.repository.startswith("google/medgemma"):
            return super().folder(retry=retry)
        if self.needs_gpu and not self.present() and not hardware.has_gpu():
            raise InputError(
                f"{self.repository} is not downloaded, as this machine has no GPU in use to tune "
                "it on. The run `captions` needs no GPU. To go on, as for a cluster whose other "
                "machines have GPUs, set allow_cpu = true."
            )
        try:
            return super().folder(retry=retry)
        except UnreachableWeights as error:
            raise UnreachableWeights(f"{error}\n    {MEDGEMMA_ACCESS}") from error


class VLMSettings(Settings, frozen=True, kw_only=True):
    """A Gemma 3 model with an image encoder, of which only a low-rank adapter (LoRA) is trained.

    Attributes:
        model: A model in the format of transformers, by its hub name or folder, or the folder of a
            KerasHub preset.
        prompt: The request that follows the images in the user's turn of the conversation.
        views: The most images of a study that the model is shown.
        rank: The rank of the adapter's update to each layer.
        lora_layers: The layers of each decoder block that are adapted. The feed-forward layers
            are ffw_gating, ffw_gating_2 and ffw_linear, and take far more memory.
        epochs: The length of the training, and of its cosine schedule.
        batch_size: The studies in one step of the optimiser.
        passes: A batch's gradient is accumulated over this many parts. More take less memory.
        learning_rate: AdamW's highest rate, which it reaches at the end of the warm-up.
        warmup: The share of the steps over which the rate rises from zero.
        weight_decay: AdamW's decay of the adapter's weights.
        max_tokens: The longest caption that is learned or written, in the model's tokens.
        dev_studies: The epoch is chosen by the captions for at most this many studies of dev.
        refit: Train again on all labelled studies for the final predictions, which takes as long
            again.
        caption_batch_size: The studies that are captioned at a time.
        temperature: Candidates are sampled at this temperature. Higher makes them differ more.
        top_p: Each token of a candidate is one of the likeliest that hold this much probability.
        allow_cpu: Train a model of over a billion parameters even without a GPU.
    """

    prediction_only: ClassVar[tuple[str, ...]] = (
        "caption_batch_size",
        "temperature",
        "top_p",
        "allow_cpu",
    )
    paths: ClassVar[tuple[str, ...]] = ("model",)
    toy_sizes: ClassVar[Mapping[str, Any]] = {
        "batch_size": 2,
        "passes": 1,
        "max_tokens": 4,
        "dev_studies": 2,
    }

    model: str = "google/medgemma-1.5-4b-it"
    prompt: str = "Write the caption of this medical image."
    views: Count = 2
    rank: Count = 16
    lora_layers: LayerNames = ("query", "key", "value", "attention_output")
    epochs: Count = 2
    batch_size: Count = 16
    passes: Count = 16
    learning_rate: Rate = 2e-4
    warmup: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.03
    weight_decay: Annotated[float, msgspec.Meta(ge=0)] = 0.01
    max_tokens: Count = 128
    dev_studies: Count = 500
    refit: bool = True
    caption_batch_size: Count = 16
    temperature: Rate = 0.8
    top_p: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.95
    allow_cpu: bool = False

    @property
    def source(self) -> PretrainedModel:
        return GatedModel(self.model, needs_gpu=not self.allow_cpu)

    def sources(self) -> tuple[Source, ...]:
        return (self.source,)

    def sources_to_predict(self) -> tuple[Source, ...]:
        return (GatedModel(self.model),)

    def sees_images(self) -> bool:
        return True
