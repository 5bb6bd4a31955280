"""The table of image encoders, and the settings that choose one. Nothing here imports Keras."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from evaluator.errors import InputError
from submission_kit.store.weights import HubFile, KerasFile, LocalFile, PretrainedModel, Source

if TYPE_CHECKING:
    from submission_kit.vision.model_config import ModelConfig

Scaling = Literal["torch", "tf", "caffe", "built-in"]
Resize = Literal["nearest", "bilinear", "bicubic"]


@dataclass(frozen=True)
class Encoder:
    """An architecture, with `size` pixels in and a `grid` x `grid` map of `width` values out.

    `hub` is the declared source of weights where there is one, and otherwise `keras` is.
    """

    size: int
    grid: int
    width: int
    scaling: Scaling
    keras: KerasFile | None = None
    hub: HubFile | None = None
    last_layer: str | None = None


def _keras(stem: str, md5: str) -> KerasFile:
    return KerasFile(f"{_GOOGLE}/{stem}_weights_tf_dim_ordering_tf_kernels_notop.h5", md5)


def _efficientnet(stem: str, md5: str) -> KerasFile:
    return KerasFile(f"https://storage.googleapis.com/keras-applications/{stem}_notop.h5", md5)


_GOOGLE = "https://storage.googleapis.com/tensorflow/keras-applications"

# fmt: off
ENCODERS = {
    # Table 3.3 of the thesis, under their names in `keras.applications`.
    "DenseNet121": Encoder(
        224, 7, 1024, "torch", _keras("densenet/densenet121", "30ee3e1110167f948a6b9946edeeb738"),
        HubFile("timm/densenet121.tv_in1k", "f0d0f2698a02cb133b09d48396db6e1e46fe9f3b",
                sha256="c894c6d9caa317a8ca1942986dee7a16a86c77734a4d691d2abe05389cfef358")),
    "DenseNet201": Encoder(
        224, 7, 1920, "torch", _keras("densenet/densenet201", "c13680b51ded0fb44dff2d8f86ac8bb1"),
        HubFile("timm/densenet201.tv_in1k", "8d2e0f14ef7363343a1a15d6535db01e161ab3a9",
                sha256="0f5db56213cd09ba5b4c53ddcdab0ae1c9a11bbd8fc07f0da71b0c099b2fd971")),
    "ResNet50": Encoder(
        224, 7, 2048, "caffe", _keras("resnet/resnet50", "4d473c1dd8becc155b73f8504c6f6626")),
    "ResNet152V2": Encoder(
        224, 7, 2048, "tf", _keras("resnet/resnet152v2", "ed17cf2e0169df9d443503ef94b23b33")),
    "InceptionV3": Encoder(
        299, 8, 2048, "tf",
        _keras("inception_v3/inception_v3", "bcbd6486424b2319ff4ef7d526e38f63")),
    "InceptionResNetV2": Encoder(
        299, 8, 1536, "tf",
        _keras("inception_resnet_v2/inception_resnet_v2", "d19885ff4a710c122648d3b5c3b684e4"),
        HubFile("timm/inception_resnet_v2.tf_in1k", "836b07d7d599da247de92f148c7a07fda18afced",
                sha256="dbea26b13a5fc8351919fed6a94222c0577ce324b2765fd081a798f837ca9d72")),
    "Xception": Encoder(
        299, 10, 2048, "tf", _keras("xception/xception", "b0042744bf5b25fce3cb969f33bebb97")),
    "NASNetLarge": Encoder(
        331, 11, 4032, "tf",
        KerasFile(f"{_GOOGLE}/nasnet/NASNet-large-no-top.h5", "d81d89dc07e6e56530c4e77faddd61b5",
                  saved_as="nasnet_large_no_top.h5")),
    "EfficientNetB0": Encoder(
        224, 7, 1280, "built-in",
        _efficientnet("efficientnetb0", "50bc09e76180e00e4465e1a485ddc09d")),
    "EfficientNetB7": Encoder(
        600, 19, 2560, "built-in",
        _efficientnet("efficientnetb7", "cbcfe4450ddf6f3ad90b1b398090fe4a")),
    # UMass's.
    "ResNet152": Encoder(
        224, 7, 2048, "caffe", _keras("resnet/resnet152", "ee4c566cf9a93f14d82f913c2dc6dd0c")),
    "VGG19": Encoder(
        224, 14, 512, "caffe", _keras("vgg19/vgg19", "253f8cb515780f3b799900260a226db6"),
        last_layer="block5_conv3"),
    # torchvision's form of ResNet, which R2Gen uses. It strides elsewhere than Keras's.
    "TorchResNet101": Encoder(
        224, 7, 2048, "torch", hub=HubFile("timm/resnet101.tv_in1k", "main")),
    "TorchResNet50": Encoder(
        224, 7, 2048, "torch",
        hub=HubFile("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef",
                    sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb")),
    "DINOv2": Encoder(
        224, 1, 768, "torch",
        hub=HubFile("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056",
                    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1")),
}
# fmt: on


MODEL_NAMES = {
    "SigLIP": "google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "BiomedCLIP": "microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224",
}
# What a file of vectors has in an encoder's place. `FeatureBank.shape` tells its real width.
NO_ENCODER = Encoder(224, 1, 0, "built-in")


@dataclass
class HubEncoder:
    """An encoder that its own folder describes. That is fetched and read only when it matters."""

    model: PretrainedModel
    patches: bool
    scaling: Scaling = "built-in"

    @cached_property
    def config(self) -> ModelConfig:
        from submission_kit.vision.model_config import read_model_config

        return read_model_config(self.model.folder())

    @property
    def size(self) -> int:
        return self.config.preprocessing.size

    @property
    def grid(self) -> int:
        return self.config.grid if self.patches else 1

    @property
    def width(self) -> int:
        return self.config.dimensions.hidden_size if self.patches else self.config.pooled_width


class FeatureSpec(msgspec.Struct, frozen=True, dict=True):
    """Which features a captioner wants.

    Attributes:
        encoder: a name in `ENCODERS`, a model's hub name or folder, or an .npz file of vectors.
        weights: `declared`, `keras` for Keras's own file, or the path of a file.
        resize: the filter. A model from the hub or a folder brings its own, and its own crop.
        patches: the whole map, row by row, instead of its average.
        crop: resize to a little more than the encoder takes, and keep the centre.
    """

    encoder: str
    weights: str = "declared"
    resize: Resize = "nearest"
    patches: bool = False
    crop: bool = False

    @property
    def is_vector_file(self) -> bool:
        return self.encoder.lower().endswith(".npz")

    @property
    def is_transformer(self) -> bool:
        return self.encoder == "DINOv2" or isinstance(self.architecture, HubEncoder)

    @property
    def short_name(self) -> str:
        """The encoder's name, fit for a folder in the cache."""
        return re.sub(r"\W", "_", Path(self.encoder).name, flags=re.ASCII)[:60] or "encoder"

    @cached_property
    def architecture(self) -> Encoder | HubEncoder:
        if self.encoder in ENCODERS:
            return ENCODERS[self.encoder]
        if self.is_vector_file:
            return NO_ENCODER
        name = MODEL_NAMES.get(self.encoder, self.encoder).removeprefix("hf://")
        if "/" not in name and not Path(name).is_dir():
            raise InputError(
                f"Unknown encoder {self.encoder!r}. Use one of: "
                f"{', '.join([*ENCODERS, *MODEL_NAMES])}; or a hub name such as "
                "microsoft/rad-dino, a model's folder, or an .npz file of ids and vectors."
            )
        return HubEncoder(PretrainedModel(name), self.patches)

    @property
    def source(self) -> Source:
        encoder = self.architecture
        if self.is_vector_file:
            if self.weights != "declared":
                raise InputError(f'{self.encoder} takes no weights. Set weights to "declared".')
            return LocalFile(Path(self.encoder).expanduser())
        if self.weights not in {"declared", "keras"}:
            return LocalFile(Path(self.weights).expanduser())
        if isinstance(encoder, HubEncoder):
            source: Source | None = None if self.weights == "keras" else encoder.model
        else:
            source = encoder.keras if self.weights == "keras" else encoder.hub or encoder.keras
        if source is None:
            raise InputError(f'Keras publishes no weights for {self.encoder}. Use "declared".')
        return source
