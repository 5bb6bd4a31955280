"""A CNN inside a network, so that both can be trained."""

from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import BuiltLayer, Tensor
from submission_kit.vision.backbones.building import scale_pixels
from submission_kit.vision.encoders import Scaling


class ImageEncoder(BuiltLayer):
    """8-bit RGB pixels `[batch, view, height, width, 3]` in; each view's map, row by row, out."""

    def __init__(self, backbone: keras.Model, scaling: Scaling) -> None:
        super().__init__()
        self.backbone = backbone
        pixels = keras.Input(backbone.input_shape[1:])
        self.scale = keras.Model(pixels, scale_pixels(pixels, scaling))

    def call(self, pixels: Tensor, training: bool = False) -> Tensor:
        # Views pass one by one, each with its batch statistics.
        views = ops.unstack(ops.cast(pixels, "float32"), axis=1)
        maps = ops.stack([self.backbone(self.scale(v), training=training) for v in views], axis=1)
        return ops.reshape(maps, (ops.shape(pixels)[0], -1, maps.shape[-1]))


@keras.saving.register_keras_serializable("submission_kit")
class FromPixels(Decoder):
    """Takes pixels where `decoder` takes patches."""

    def __init__(
        self, decoder: Decoder, backbone: keras.Model, scaling: Scaling = "torch", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        # Saved weights go by attribute names, so the image encoder must stay `eyes`.
        self.decoder, self.eyes = decoder, ImageEncoder(backbone, scaling)
        self.padding_id, self.cache_shape = decoder.padding_id, decoder.cache_shape

    def encode(self, features: Tensor, training: bool = False) -> Any:
        return self.decoder.encode(self.eyes(features, training=training), training)

    def encoder_layers(self, pixels: Tensor) -> list[Tensor]:
        return self.decoder.encoder_layers(self.eyes(pixels))

    def initial_state(self, context: Any, batch_size: int) -> Any:
        return self.decoder.initial_state(context, batch_size)

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        return self.decoder.decode(tokens, context, prefix, training)
