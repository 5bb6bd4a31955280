"""Training the adapter: the loss on the caption alone, and AdamW with a cosine schedule."""

from collections.abc import Sequence

import numpy as np
from keras import ops
from keras_hub.models import Gemma3Backbone

from submission_kit.captioners.base import captions_of, views_of
from submission_kit.captioners.vlm.conversation import Conversation, with_spare_row
from submission_kit.captioners.vlm.model import Adapter
from submission_kit.captioners.vlm.settings import VLMSettings
from submission_kit.datasets.dataset import Study
from submission_kit.networks.layers import Tensor
from submission_kit.networks.training.loop import Objective
from submission_kit.networks.training.optimisers import cosine_adamw
from submission_kit.networks.training.step import Batch, ParameterGroup


def caption_loss(
    backbone: Gemma3Backbone, conversation: Conversation, studies: Sequence[Study], max_tokens: int
) -> Objective:
    """The negative log-likelihood of each caption's tokens, given the images and the prompt."""

    def load(rows: np.ndarray, _: np.random.Generator) -> Batch:
        chosen = [studies[row] for row in rows]
        return conversation.to_learn(views_of(chosen), captions_of(chosen), max_tokens)

    def loss(batch: Batch) -> tuple[Tensor, Tensor]:
        hidden = backbone(with_spare_row({name: batch[name] for name in backbone.input}))
        rows = batch["targets"].shape[0]
        # A position's logits take a megabyte, so those of the prompt are never made.
        logits = backbone.token_embedding(hidden[:rows, -max_tokens:], reverse=True)
        losses = ops.sparse_categorical_crossentropy(
            batch["targets"], ops.cast(logits, "float32"), from_logits=True
        )
        mask = ops.cast(batch["target_mask"], "float32")
        return ops.sum(losses * mask, axis=1), ops.sum(mask, axis=1)

    return Objective(loss, load, mode="graph")


def adamw(adapter: Adapter, settings: VLMSettings, steps: int) -> ParameterGroup:
    rates = (settings.learning_rate, steps, settings.warmup, settings.weight_decay)
    return cosine_adamw(adapter.trainable_variables, *rates)
