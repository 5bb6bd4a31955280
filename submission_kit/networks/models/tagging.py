"""TagCXN (Kougia et al. 2019): an encoder's pooled features, and one sigmoid for each concept."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from submission_kit.networks.layers import Linear, Tensor
from submission_kit.networks.models.from_pixels import ImageEncoder
from submission_kit.networks.stepping import compiled
from submission_kit.vision.encoders import Scaling

# PyTorch's. At Keras's 0.99, the statistics lag an epoch behind the weights on a small set.
BATCH_NORM_MOMENTUM = 0.9

# From the input and targets of a batch to its logits and losses.
EvaluationStep = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class TaggingNetwork(keras.Model):
    """Gives each concept's logit, from pixels if it has a `backbone` and otherwise from features.

    The biases start at the log-odds of each concept's frequency in training. From zero, the first
    epochs would bend the encoder just to say that nearly every concept is absent.
    """

    def __init__(
        self,
        frequencies: np.ndarray,
        feature_dim: int,
        backbone: keras.Model | None,
        scaling: Scaling,
    ) -> None:
        super().__init__()
        self.image_encoder = ImageEncoder(backbone, scaling) if backbone else None
        for layer in backbone.layers if backbone else ():
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = BATCH_NORM_MOMENTUM
        log_odds = np.log(frequencies / (1 - frequencies)).astype(np.float32)
        self.head = Linear(feature_dim, len(frequencies), bias=lambda *_, **__: log_odds)
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        patches = self.image_encoder(inputs, training=training) if self.image_encoder else inputs
        return ops.cast(self.head(ops.mean(patches, axis=1)), "float32")

    def cross_entropy(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """Each study's loss, and a count of one."""
        losses = _losses(batch["targets"], self(batch["features"], training=True))
        return losses, ops.ones_like(losses)

    def evaluation_step(self, eager: bool) -> EvaluationStep:
        def evaluate(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
            logits = self(inputs)
            return logits, _losses(targets, logits)

        return compiled(evaluate, eager)


def _losses(targets: Tensor, logits: Tensor) -> Tensor:
    return ops.sum(ops.binary_crossentropy(targets, logits, from_logits=True), axis=1)
