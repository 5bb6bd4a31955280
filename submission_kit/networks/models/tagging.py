"""A tagger (Kougia et al. 2019): an encoder's pooled features, and a sigmoid for each concept."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from submission_kit.compiling import compiled
from submission_kit.networks.layers import BuiltLayer, Linear, Tensor
from submission_kit.networks.models.from_pixels import ImageEncoder
from submission_kit.vision.encoders import Scaling

# PyTorch's. At Keras's 0.99, the statistics lag an epoch behind the weights on a small set.
BATCH_NORM_MOMENTUM = 0.9

# The asymmetric loss's usual values (Ridnik et al. 2021).
NEGATIVE_EXPONENT, MARGIN = 4, 0.05

# From the input and targets of a batch to its logits and losses.
EvaluationStep = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
# From targets and logits to a loss for each study and concept.
TagLoss = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    return ops.binary_crossentropy(targets, logits, from_logits=True)


def asymmetric_loss(targets: Tensor, logits: Tensor) -> Tensor:
    """-(1 - p) log p if a concept is present, else -q^4 log(1 - q), with q = max(p - 0.05, 0)."""
    present = -ops.sigmoid(-logits) * ops.log_sigmoid(logits)
    excess = ops.relu(ops.sigmoid(logits) - MARGIN)
    absent = -(excess**NEGATIVE_EXPONENT) * ops.log1p(-excess)
    return targets * present + (1 - targets) * absent


LOSSES: dict[str, TagLoss] = {"cross-entropy": cross_entropy, "asymmetric": asymmetric_loss}


class GeneralisedMean(BuiltLayer):
    """GeM pooling (Radenović et al. 2018): (mean of x^p)^(1/p), with a learned p for each channel.

    Values below `floor` count as `floor`.
    """

    def __init__(self, width: int, exponent: float, floor: float) -> None:
        super().__init__()
        self.floor = floor
        start = keras.initializers.Constant(np.log(exponent))
        self.log_exponents = self.add_weight((width,), start, autocast=False, name="log_exponents")

    def call(self, patches: Tensor) -> Tensor:
        exponents = ops.exp(self.log_exponents)
        count = ops.cast(ops.shape(patches)[1], "float32")
        powers = exponents * ops.log(ops.maximum(ops.cast(patches, "float32"), self.floor))
        return ops.exp((ops.logsumexp(powers, axis=1) - ops.log(count)) / exponents)


class TaggingNetwork(keras.Model):
    """Gives each concept's logit, from pixels if it has a `backbone` and otherwise from features.

    The biases start at the log-odds of each concept's frequency in training. From zero, the first
    epochs would bend the encoder just to say that nearly every concept is absent.

    Args:
        pooling: In place of the mean over patches.
        updates_statistics: Whether the encoder's batch normalisation follows the new images.
    """

    def __init__(
        self,
        frequencies: np.ndarray,
        feature_dim: int,
        backbone: keras.Model | None,
        scaling: Scaling,
        *,
        pooling: GeneralisedMean | None = None,
        tag_loss: TagLoss = cross_entropy,
        updates_statistics: bool = True,
    ) -> None:
        super().__init__()
        self.pooling, self.tag_loss, self.updates_statistics = pooling, tag_loss, updates_statistics
        self.image_encoder = ImageEncoder(backbone, scaling) if backbone else None
        for layer in backbone.layers if backbone else ():
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = BATCH_NORM_MOMENTUM
        log_odds = np.log(frequencies / (1 - frequencies)).astype(np.float32)
        self.head = Linear(feature_dim, len(frequencies), bias=lambda *_, **__: log_odds)
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if self.image_encoder:
            inputs = self.image_encoder(inputs, training=training and self.updates_statistics)
        pooled = self.pooling(inputs) if self.pooling else ops.mean(inputs, axis=1)
        return ops.cast(self.head(pooled), "float32")

    def training_loss(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """Each study's loss, and a count of one."""
        logits = self(batch["features"], training=True)
        losses = ops.sum(self.tag_loss(batch["targets"], logits), axis=1)
        return losses, ops.ones_like(losses)

    def evaluation_step(self, eager: bool) -> EvaluationStep:
        def evaluate(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
            logits = self(inputs)
            return logits, ops.sum(self.tag_loss(targets, logits), axis=1)

        return compiled(evaluate, self.variables, eager)
