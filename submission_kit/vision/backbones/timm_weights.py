"""Loading timm's tensors into the same architectures in `keras.applications`."""

import re
from collections.abc import Mapping

import keras
import numpy as np

Tensors = Mapping[str, np.ndarray]

TIMM_NAMES = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}
INCEPTION_RESNET_STAGES = (
    *("conv2d_1a", "conv2d_2a", "conv2d_2b", "conv2d_3b", "conv2d_4a", "mixed_5b", "repeat"),
    *("mixed_6a", "repeat_1", "mixed_7a", "repeat_2", "block8", "conv2d_7b"),
)
INCEPTION_RESNET_BLOCKS = {"block35": "repeat", "block17": "repeat_1", "block8": "repeat_2"}


def load_densenet(model: keras.Model, tensors: Tensors) -> None:
    """keras_hub could load these, but its DenseNet pads differently and gives other features."""
    for layer in model.layers:
        if layer.weights:
            assign_layer(layer, tensors, f"features.{_densenet_name(layer.name)}")


def load_inception_resnet(model: keras.Model, tensors: Tensors) -> None:
    # Keras numbers its unnamed layers as it creates them, which is also timm's order of units.
    suffix = ".conv.weight"
    units = sorted(
        (key.removesuffix(suffix) for key in tensors if key.endswith(suffix)), key=_place
    )
    for kind, part, last in (
        ("conv2d", "conv", "conv_7b"),
        ("batch_normalization", "bn", "conv_7b_bn"),
    ):
        layers = [layer for layer in model.layers if layer.name.startswith(kind)]
        layers.sort(key=lambda layer: int(layer.name.removeprefix(kind).lstrip("_") or 0))
        for layer, unit in zip([*layers, model.get_layer(last)], units, strict=True):
            assign_layer(layer, tensors, f"{unit}.{part}")
    for layer in model.layers:
        if match := re.fullmatch(r"(block\d+)_(\d+)_conv", layer.name):
            block = f"{INCEPTION_RESNET_BLOCKS[match[1]]}.{int(match[2]) - 1}"
            assign_layer(layer, tensors, f"{'block8' if block == 'repeat_2.9' else block}.conv2d")


def _densenet_name(keras_name: str) -> str:
    is_norm = keras_name.endswith("bn")
    kind = "norm" if is_norm else "conv"
    match [int(number) for number in re.findall(r"\d+", keras_name)]:
        case [stage, block, step]:
            return f"denseblock{stage - 1}.denselayer{block}.{kind}{step + is_norm}"
        case [1]:
            return f"{kind}0"
        case [stage]:
            return f"transition{stage - 1}.{kind}"
    return "norm5"


def _place(unit: str) -> list[int]:
    stage, _, rest = unit.partition(".")
    return [INCEPTION_RESNET_STAGES.index(stage), *map(int, re.findall(r"\d+", rest))]


def assign_layer(layer: keras.Layer, tensors: Tensors, prefix: str) -> None:
    for variable in layer.weights:
        value = tensors[f"{prefix}.{TIMM_NAMES[variable.name]}"]
        variable.assign(value.transpose(2, 3, 1, 0) if value.ndim == 4 else value)
