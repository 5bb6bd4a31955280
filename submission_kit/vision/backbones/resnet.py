"""ResNet as torchvision and timm build it.

`keras.applications.ResNet101` cannot take their weights: it strides in another convolution, has
biases and expects BGR. Layers here carry torchvision's names.
"""

from collections.abc import Mapping, Sequence

import keras
import numpy as np
from keras import layers

from submission_kit.vision.backbones.timm_weights import assign_layer


def build_resnet(blocks: Sequence[int], width: int = 64, size: int | None = 224) -> keras.Model:
    """Normalised pixels in, the last feature map out. `blocks` counts each stage's bottlenecks."""
    pixels = keras.Input((size, size, 3))
    x = layers.ReLU()(_convolve(pixels, width, 7, 2, "conv1", "bn1"))
    # After a ReLU, padding with zeros is as good as PyTorch's minus infinity.
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage, count in enumerate(blocks):
        for block in range(count):
            stride = 2 if stage and not block else 1
            x = _bottleneck(x, width << stage, stride, f"layer{stage + 1}.{block}", not block)
    return keras.Model(pixels, x, name="resnet")


def load_resnet(model: keras.Model, tensors: Mapping[str, np.ndarray]) -> None:
    for layer in model.layers:
        assign_layer(layer, tensors, layer.name)


def _bottleneck(
    x: keras.KerasTensor, width: int, stride: int, name: str, first: bool
) -> keras.KerasTensor:
    y = layers.ReLU()(_convolve(x, width, 1, 1, f"{name}.conv1", f"{name}.bn1"))
    y = layers.ReLU()(_convolve(y, width, 3, stride, f"{name}.conv2", f"{name}.bn2"))
    y = _convolve(y, 4 * width, 1, 1, f"{name}.conv3", f"{name}.bn3")
    if first:
        x = _convolve(x, 4 * width, 1, stride, f"{name}.downsample.0", f"{name}.downsample.1")
    return layers.ReLU()(layers.Add()([x, y]))


def _convolve(
    x: keras.KerasTensor, filters: int, size: int, stride: int, name: str, norm_name: str
) -> keras.KerasTensor:
    if size > 1:  # Keras's "same" pads unevenly at stride 2
        x = layers.ZeroPadding2D(size // 2)(x)
    x = layers.Conv2D(filters, size, stride, use_bias=False, name=name)(x)
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=norm_name)(x)
