"""What a pretrained vision transformer is, read from its folder. Nothing here imports Keras."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from evaluator.errors import InputError
from submission_kit.store.model_folder import read_config
from submission_kit.vision import preprocessing
from submission_kit.vision.preprocessing import Preprocessing

Family = Literal["dinov2", "vit", "siglip"]
Library = Literal["transformers", "open_clip", "keras_hub"]

MODEL_TYPES: dict[str, Family] = {
    "dinov2": "dinov2",
    "dinov2_with_registers": "dinov2",
    "vit": "vit",
    "siglip": "siglip",
    "siglip_vision_model": "siglip",
}
KERAS_HUB_CLASSES: dict[str, Family] = {
    "DINOV2Backbone": "dinov2",
    "ViTBackbone": "vit",
    "SigLIPBackbone": "siglip",
    "SigLIPVisionEncoder": "siglip",
}
# The settings that KerasHub's layers have built in.
FIXED: dict[Family, dict[str, object]] = {
    "dinov2": {"hidden_act": "gelu", "qkv_bias": True, "layer_norm_eps": 1e-6},
    "vit": {"hidden_act": "gelu", "qkv_bias": True},
    "siglip": {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6, "vision_use_head": True},
}
# Width, layers and heads of timm's plain ViTs.
TIMM_SIZES = {
    "tiny": (192, 12, 3),
    "small": (384, 12, 6),
    "base": (768, 12, 12),
    "large": (1024, 24, 16),
}


class Dimensions(msgspec.Struct, frozen=True):
    """A transformer's sizes, with the names and defaults that transformers gives them."""

    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    image_size: int = 224
    patch_size: int = 16
    layer_norm_eps: float = 1e-12
    mlp_ratio: float = 4
    use_swiglu_ffn: bool = False
    num_register_tokens: int = 0


@dataclass(frozen=True)
class ModelConfig:
    """A vision transformer as `library` saved it. `projection` is the width of a CLIP's output."""

    library: Library
    family: Family
    dimensions: Dimensions
    preprocessing: Preprocessing
    projection: int | None = None

    @property
    def grid(self) -> int:
        return self.preprocessing.size // self.dimensions.patch_size

    @property
    def pooled_width(self) -> int:
        return self.projection or self.dimensions.hidden_size * (1 + (self.family == "dinov2"))


def read_model_config(folder: Path) -> ModelConfig:
    try:
        if (folder / "open_clip_config.json").is_file():
            return _of_open_clip(read_config(folder, "open_clip_config.json"))
        config = read_config(folder)
        return (_of_keras_hub if "class_name" in config else _of_transformers)(folder, config)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"its config lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{folder} cannot be an encoder: {cause}. The kit loads DINOv2, ViT, SigLIP and "
            "BiomedCLIP. For another model, compute its vectors yourself and give an .npz file."
        ) from error


def _of_transformers(folder: Path, config: dict[str, Any]) -> ModelConfig:
    if (kind := config["model_type"]) not in MODEL_TYPES:
        raise ValueError(f"its type is {kind!r}")
    family, config = MODEL_TYPES[kind], config.get("vision_config", config)
    _require(config, num_channels=3, **FIXED[family])
    dimensions = msgspec.convert(config, Dimensions)
    steps = preprocessing.of_transformers(folder, family, dimensions.image_size)
    if family != "dinov2" and steps.size != dimensions.image_size:
        raise ValueError(f"it takes {dimensions.image_size} pixels, and is given {steps.size}")
    return ModelConfig("transformers", family, dimensions, steps)


def _of_open_clip(config: dict[str, Any]) -> ModelConfig:
    tower = {"timm_pool": "avg", "image_size": 224} | config["model_cfg"]["vision_cfg"]
    name = rf"vit_({'|'.join(TIMM_SIZES)})_patch(\d+)_(\d+)"
    if not (match := re.fullmatch(name, tower.get("timm_model_name") or "")):
        raise ValueError("its image tower is not a plain ViT of timm's")
    tower["timm_pool"] = tower["timm_pool"] or "token"
    size, (width, layers, heads) = int(match[3]), TIMM_SIZES[match[1]]
    _require(tower, timm_pool="token", timm_proj="linear", timm_proj_bias=False, image_size=size)
    return ModelConfig(
        "open_clip",
        "vit",
        Dimensions(width, layers, heads, 4 * width, size, int(match[2]), layer_norm_eps=1e-6),
        preprocessing.of_open_clip(config.get("preprocess_cfg", {}), size),
        projection=int(config["model_cfg"]["embed_dim"]),
    )


def _of_keras_hub(folder: Path, config: dict[str, Any]) -> ModelConfig:
    if (kind := config["class_name"]) not in KERAS_HUB_CLASSES:
        raise ValueError(f"its class is {kind!r}")
    family, config = KERAS_HUB_CLASSES[kind], config["config"].get("vision_encoder", config)
    arguments = config["config"]
    _require(arguments, use_class_token=True)
    size, patch = (preprocessing.side_of(arguments[name]) for name in ("image_shape", "patch_size"))
    # KerasHub builds the network itself, so only the sizes of what goes in and out matter here.
    dimensions = Dimensions(arguments["hidden_dim"], image_size=size, patch_size=patch)
    steps = preprocessing.of_keras_hub(folder, family, size)
    return ModelConfig("keras_hub", family, dimensions, steps)


def _require(config: dict[str, Any], **wanted: object) -> None:
    for name, value in wanted.items():
        if config.get(name, value) != value:
            raise ValueError(f"its {name} is {config[name]!r}, not {value!r}")
