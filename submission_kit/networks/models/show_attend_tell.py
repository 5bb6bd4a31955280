"""The soft-attention LSTM of Show, Attend and Tell (Xu et al. 2015), as UMass describe theirs."""

from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import Linear, Tensor, embedding
from submission_kit.networks.models.recurrent_layers import LSTM, AdditiveAttention, dense


@keras.saving.register_keras_serializable("submission_kit")
class ShowAttendTell(Decoder):
    """The mean patch sets the first state. Each step reads a word and the patches attended to."""

    def __init__(
        self,
        vocabulary_size: int,
        feature_dim: int = 512,
        hidden_dim: int = 512,
        embedding_dim: int = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.first_state = dense(feature_dim, 2 * hidden_dim)
        self.attention = AdditiveAttention(feature_dim, hidden_dim, hidden_dim)
        unit_normal = keras.initializers.RandomNormal(stddev=1.0)  # PyTorch's default
        self.embedding = embedding(vocabulary_size, embedding_dim, unit_normal)
        self.lstm = LSTM(embedding_dim + feature_dim, hidden_dim)
        self.head = Linear(hidden_dim, vocabulary_size, "plain")

    def encode(self, features: Tensor, training: bool = False) -> Any:
        return self.attention.project(features)

    def initial_state(self, context: Any, batch_size: int) -> Tensor:
        _, patches = context
        return ops.tanh(self.first_state(ops.mean(patches, axis=1)))

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        def step(state: Tensor, word: Tensor) -> Tensor:
            attended = self.attention(self.lstm.output_of(state), context)
            return self.lstm(state, ops.concatenate([word, attended], axis=-1))

        return self.head(self.lstm.output_of(prefix.recur(step, self.embedding(tokens))))
