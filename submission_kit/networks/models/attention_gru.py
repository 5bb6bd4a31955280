"""The attention GRU of TensorFlow's captioning tutorial, as it stood in April 2021."""

from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import Tensor, embedding
from submission_kit.networks.models.recurrent_layers import SMALL_UNIFORM, AdditiveAttention, dense


@keras.saving.register_keras_serializable("submission_kit")
class AttentionGRU(Decoder):
    """A GRU with additive attention over patches.

    The GRU restarts from zero at every token, so its past acts only through the attention.
    """

    def __init__(
        self,
        vocabulary_size: int,
        feature_dim: int = 2048,
        hidden_dim: int = 512,
        embedding_dim: int = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_dim = hidden_dim
        self.patch = dense(feature_dim, embedding_dim)
        self.attention = AdditiveAttention(embedding_dim, hidden_dim, hidden_dim)
        self.embedding = embedding(vocabulary_size, embedding_dim, SMALL_UNIFORM)
        self.cell = keras.layers.GRUCell(hidden_dim, recurrent_initializer="glorot_uniform")
        self.cell.build((None, 2 * embedding_dim))
        self.hidden = dense(hidden_dim, hidden_dim)
        self.head = dense(hidden_dim, vocabulary_size)

    def encode(self, features: Tensor, training: bool = False) -> Any:
        return self.attention.project(ops.relu(self.patch(features)))

    def initial_state(self, context: Any, batch_size: int) -> Tensor:
        return ops.zeros((batch_size, self.hidden_dim), self.compute_dtype)

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        def step(state: Tensor, word: Tensor) -> Tensor:
            seen = ops.concatenate([self.attention(state, context), word], axis=-1)
            return self.cell(seen, [ops.zeros_like(state)])[0]

        return self.head(self.hidden(prefix.recur(step, self.embedding(tokens))))
