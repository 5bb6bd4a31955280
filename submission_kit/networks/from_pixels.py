"""A decoder together with the ResNet that feeds it, so that both can be trained."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import Tensor
from submission_kit.vision.models import scale_pixels
from submission_kit.vision.resnet import build_resnet


@keras.saving.register_keras_serializable("submission_kit")
class FromPixels(Decoder):
    """Takes 8-bit RGB pixels `[batch, view, height, width, 3]` where `decoder` takes patches."""

    def __init__(
        self, decoder: Decoder, blocks: Sequence[int], width: int = 64, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.blocks, self.width = tuple(blocks), width
        self.decoder, self.resnet = decoder, build_resnet(blocks, width, size=None)
        self.padding_id, self.cache_shape = decoder.padding_id, decoder.cache_shape
        pixels = keras.Input((None, None, 3))
        self.scaling = keras.Model(pixels, scale_pixels(pixels, "torch"))

    def patches(self, pixels: Tensor, training: bool = False) -> Tensor:
        """Each view's map, row by row. Views pass one by one, with batch statistics of their own."""
        views = ops.unstack(ops.cast(pixels, "float32"), axis=1)
        maps = ops.stack([self.resnet(self.scaling(v), training=training) for v in views], axis=1)
        return ops.reshape(maps, (ops.shape(pixels)[0], -1, maps.shape[-1]))

    def encode(self, features: Tensor, training: bool = False) -> Any:
        return self.decoder.encode(self.patches(features, training), training)

    def initial_state(self, context: Any, batch_size: int) -> Any:
        return self.decoder.initial_state(context, batch_size)

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        return self.decoder.decode(tokens, context, prefix, training)

    def get_config(self) -> dict[str, Any]:
        decoder = keras.saving.serialize_keras_object(self.decoder)
        dtype = self.dtype_policy.name
        return {"decoder": decoder, "blocks": self.blocks, "width": self.width, "dtype": dtype}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "FromPixels":
        decoder = keras.saving.deserialize_keras_object(config["decoder"])
        return cls(**config | {"decoder": decoder})
