"""TagCXN (Kougia et al. 2019): an encoder's pooled features, and one sigmoid for each concept."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from submission_kit.networks.layers import Linear, Tensor
from submission_kit.networks.models.from_pixels import ImageEncoder
from submission_kit.networks.search import compiled
from submission_kit.vision.encoders import Scaling

# PyTorch's. At Keras's 0.99, the statistics lag an epoch behind the weights on a small set.
BATCH_NORM_MOMENTUM = 0.9


class TaggingNetwork(keras.Model):
    """Gives each concept's logit, from pixels if it has a `backbone` and otherwise from features.

    The biases start at the log-odds of `shares`, how common each concept is. From zero, the first
    epochs would bend the encoder just to say that nearly every concept is absent.
    """

    def __init__(
        self, shares: np.ndarray, feature_dim: int, backbone: keras.Model | None, scaling: Scaling
    ) -> None:
        super().__init__()
        self.eyes = ImageEncoder(backbone, scaling) if backbone else None
        for layer in backbone.layers if backbone else ():
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = BATCH_NORM_MOMENTUM
        log_odds = np.log(shares / (1 - shares)).astype(np.float32)
        self.head = Linear(feature_dim, len(shares), bias=lambda *_, **__: log_odds)
        self.built = True

    def call(self, seen: Tensor, training: bool = False) -> Tensor:
        patches = self.eyes(seen, training=training) if self.eyes else seen
        return ops.cast(self.head(ops.mean(patches, axis=1)), "float32")

    def cross_entropy(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """Each study's loss, and a count of one."""
        losses = _losses(batch["targets"], self(batch["features"], training=True))
        return losses, ops.ones_like(losses)

    def examiner(self, eager: bool) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
        """A function from a batch's input and targets to its logits and losses."""

        def examine(seen: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
            logits = self(seen)
            return logits, _losses(targets, logits)

        return examine if eager else compiled(examine)


def _losses(targets: Tensor, logits: Tensor) -> Tensor:
    return ops.sum(ops.binary_crossentropy(targets, logits, from_logits=True), axis=1)
