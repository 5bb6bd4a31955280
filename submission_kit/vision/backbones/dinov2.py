"""DINOv2 small (Oquab et al. 2023, arxiv.org/abs/2304.07193), for images of one fixed size.

KerasHub's DINOv2, in `hub_models`, gives the same features at about the same speed once its
positions are resized here. It cannot replace this one: runs that fine-tuned `DINOv2` have stored
their weights by these layers.
"""

from collections.abc import Mapping

import keras
import numpy as np
from keras import layers, ops

PATCH, WIDTH, HEADS, DEPTH = 14, 384, 6, 12
CUBIC = -0.75  # PyTorch's bicubic coefficient. Keras's and Pillow's is -0.5.


class Tokens(keras.Layer):
    """Puts the class token before the patches, and adds the positions."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.table = self.add_weight((1, shape[1] + 1, WIDTH), "random_normal", name="table")

    def call(self, patches: keras.KerasTensor) -> keras.KerasTensor:
        return ops.pad(patches, ((0, 0), (1, 0), (0, 0))) + self.table


def build_dinov2(size: int) -> keras.Model:
    """Scaled pixels in; out, a 1 x 1 map of the class token and the mean patch, end to end."""
    pixels = keras.Input((size, size, 3))
    patches = layers.Conv2D(WIDTH, PATCH, PATCH, name="patches")(pixels)
    x = Tokens(name="tokens")(layers.Reshape((-1, WIDTH))(patches))
    for block in range(DEPTH):
        normed = layers.LayerNormalization(epsilon=1e-6, name=f"{block}.norm1")(x)
        attention = layers.MultiHeadAttention(HEADS, WIDTH // HEADS, name=f"{block}.attention")
        x = x + attention(normed, normed)
        normed = layers.LayerNormalization(epsilon=1e-6, name=f"{block}.norm2")(x)
        inner = layers.Dense(4 * WIDTH, "gelu", name=f"{block}.fc1")(normed)
        x = x + layers.Dense(WIDTH, name=f"{block}.fc2")(inner)
    x = layers.LayerNormalization(epsilon=1e-6, name="norm")(x)
    both = ops.concatenate([x[:, 0], ops.mean(x[:, 1:], axis=1)], axis=-1)
    return keras.Model(pixels, layers.Reshape((1, 1, 2 * WIDTH))(both), name="dinov2")


def load_dinov2(model: keras.Model, tensors: Mapping[str, np.ndarray]) -> None:
    """Load Hugging Face's tensors. Each layer scale is folded into the projection before it."""

    def pair(name: str, scale: np.ndarray | float = 1.0) -> list[np.ndarray]:
        return [tensors[f"{name}.weight"].T * scale, tensors[f"{name}.bias"] * scale]

    def assign(name: str, values: list[np.ndarray]) -> None:
        for variable, value in zip(model.get_layer(name).weights, values, strict=True):
            variable.assign(value.reshape(variable.shape))

    kernel, bias = pair("embeddings.patch_embeddings.projection")
    assign("patches", [kernel.swapaxes(0, 1), bias])
    positions = tensors["embeddings.position_embeddings"][0]
    grid = resized_positions(positions[1:], model.input_shape[1] // PATCH)
    assign("tokens", [np.vstack([positions[0] + tensors["embeddings.cls_token"][0], grid])])
    assign("norm", pair("layernorm"))
    for block in range(DEPTH):
        layer = f"encoder.layer.{block}"
        first, second = (tensors[f"{layer}.layer_scale{n}.lambda1"] for n in (1, 2))
        inputs = [pair(f"{layer}.attention.attention.{part}") for part in ("query", "key", "value")]
        output = pair(f"{layer}.attention.output.dense", first)
        assign(f"{block}.attention", [value for both in (*inputs, output) for value in both])
        assign(f"{block}.norm1", pair(f"{layer}.norm1"))
        assign(f"{block}.norm2", pair(f"{layer}.norm2"))
        assign(f"{block}.fc1", pair(f"{layer}.mlp.fc1"))
        assign(f"{block}.fc2", pair(f"{layer}.mlp.fc2", second))


def resized_positions(table: np.ndarray, side: int) -> np.ndarray:
    """Resize a square table of positions as PyTorch's bicubic interpolation does."""
    old = round(len(table) ** 0.5)
    centres = (np.arange(side) + 0.5) * old / side - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gap = np.abs(taps - centres[:, None])
    near = ((CUBIC + 2) * gap - (CUBIC + 3)) * gap**2 + 1
    far = CUBIC * (((gap - 5) * gap + 8) * gap - 4)
    mix = np.einsum("nt,nto->no", np.where(gap <= 1, near, far), np.eye(old)[taps.clip(0, old - 1)])
    grid = np.einsum("ay,bx,yxw->abw", mix, mix, table.reshape(old, old, -1), optimize=True)
    return grid.reshape(side * side, -1).astype(np.float32)
