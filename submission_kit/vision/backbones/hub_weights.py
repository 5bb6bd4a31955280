"""Loading PyTorch's tensors into KerasHub's vision transformers.

KerasHub's converters do it for DINOv2 and ViT. They are called directly, because `from_preset`
reads no pytorch_model.bin, drops ViT's epsilon, and resizes DINOv2's positions unlike PyTorch.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import keras
import numpy as np
from keras_hub.src.utils.transformers import convert_dinov2, convert_vit

from submission_kit.vision.backbones.dinov2 import resized_positions
from submission_kit.vision.model_config import ModelConfig

Tensors = Mapping[str, np.ndarray]

# A model that was saved with a head or a text tower has one of these before each name.
PREFIX = re.compile(r"^(vit|dinov2|dinov2_with_registers|vision_model|visual)\.")
TIMM_TO_TRANSFORMERS = {
    "trunk.cls_token": "embeddings.cls_token",
    "trunk.pos_embed": "embeddings.position_embeddings",
    "trunk.patch_embed.proj": "embeddings.patch_embeddings.projection",
    "trunk.blocks": "encoder.layer",
    "trunk.norm": "layernorm",
    ".norm1": ".layernorm_before",
    ".norm2": ".layernorm_after",
    ".attn.proj": ".attention.output.dense",
    ".mlp.fc1": ".intermediate.dense",
    ".mlp.fc2": ".output.dense",
}


def load(
    transformer: keras.Model, projection: keras.Layer, tensors: Tensors, config: ModelConfig
) -> None:
    tensors = {PREFIX.sub("", name): np.asarray(value, "f4") for name, value in tensors.items()}
    if config.library == "open_clip":
        projection.set_weights([tensors["head.proj.weight"].T])
        tensors = _renamed_from_timm(tensors)
    if config.family == "siglip":
        _load_siglip(transformer, tensors)
    elif config.family == "vit":
        convert_vit.convert_weights(transformer, _Loader(tensors), {})
    else:
        positions = _positions(tensors["embeddings.position_embeddings"][0], config)[None]
        loader = _Loader({**tensors, "embeddings.position_embeddings": positions})
        convert_dinov2.convert_weights(transformer, loader, {})


@dataclass
class _Loader:
    """Where KerasHub's converters get their tensors."""

    tensors: Tensors

    def port_weight(
        self,
        keras_variable: keras.Variable,
        hf_weight_key: str,
        hook_fn: Callable[..., np.ndarray] = lambda tensor, _: tensor,
    ) -> None:
        tensor = self.tensors[PREFIX.sub("", hf_weight_key)]
        keras_variable.assign(hook_fn(tensor, list(keras_variable.shape)))


def _positions(table: np.ndarray, config: ModelConfig) -> np.ndarray:
    """DINOv2's table of positions for this size of image. The class token's comes first."""
    if not config.dimensions.num_register_tokens:
        return np.vstack([table[:1], resized_positions(table[1:], config.grid)])
    # Models with registers are resized with antialiasing, on which Keras and PyTorch agree.
    side = round((len(table) - 1) ** 0.5)
    grid = table[1:].reshape(side, side, -1)
    grid = keras.ops.image.resize(grid, (config.grid, config.grid), "bicubic", antialias=True)
    return np.vstack([table[:1], np.reshape(grid, (config.grid**2, -1))])


def _renamed_from_timm(tensors: Tensors) -> Tensors:
    renamed = {}
    for name, tensor in tensors.items():
        for old, new in TIMM_TO_TRANSFORMERS.items():
            name = name.replace(old, new)
        if ".attn.qkv" in name:
            for part, third in zip(("query", "key", "value"), np.split(tensor, 3), strict=True):
                renamed[name.replace(".attn.qkv", f".attention.attention.{part}")] = third
        else:
            renamed[name] = tensor
    return renamed


def _load_siglip(model: keras.Model, tensors: Tensors) -> None:
    def linear(*names: str) -> list[np.ndarray]:
        return [tensors[f"{name}.{kind}"].T for name in names for kind in ("weight", "bias")]

    def assign(layer: keras.Layer, values: list[np.ndarray]) -> None:
        for variable, value in zip(layer.weights, values, strict=True):
            variable.assign(value.reshape(variable.shape))

    kernel, bias = linear("embeddings.patch_embedding")
    assign(model.embedding.patch_embedding, [kernel.swapaxes(0, 1), bias])
    assign(model.embedding.position_embedding, [tensors["embeddings.position_embedding.weight"]])
    for number, block in enumerate(model.encoder_layers):
        name = f"encoder.layers.{number}"
        parts = (f"{name}.self_attn.{part}_proj" for part in ("q", "k", "v", "out"))
        assign(block.self_attn, linear(*parts))
        assign(block.layer_norm1, linear(f"{name}.layer_norm1"))
        assign(block.layer_norm2, linear(f"{name}.layer_norm2"))
        assign(block.mlp, linear(f"{name}.mlp.fc1", f"{name}.mlp.fc2"))
    assign(model.post_layer_norm, linear("post_layernorm"))

    model.head.probe.assign(tensors["head.probe"])
    joined = (np.split(tensors[f"head.attention.in_proj_{kind}"], 3) for kind in ("weight", "bias"))
    inputs = [third.T for pair in zip(*joined, strict=True) for third in pair]
    assign(model.head.attention, inputs + linear("head.attention.out_proj"))
    assign(model.head.layer_norm, linear("head.layernorm"))
    assign(model.head.mlp, linear("head.mlp.fc1", "head.mlp.fc2"))
