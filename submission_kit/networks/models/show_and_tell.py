"""The LSTM of Show and Tell (Vinyals et al. 2015), as UMass used it in 2018."""

from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import Linear, Tensor, embedding
from submission_kit.networks.models.recurrent_layers import LSTM


@keras.saving.register_keras_serializable("submission_kit")
class ShowAndTell(Decoder):
    """The pooled image, projected to the size of a word, is the LSTM's first input."""

    def __init__(
        self,
        vocabulary_size: int,
        feature_dim: int = 2048,
        hidden_dim: int = 512,
        embedding_dim: int = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.image = Linear(feature_dim, embedding_dim)
        unit_normal = keras.initializers.RandomNormal(stddev=1.0)  # PyTorch's default
        self.embedding = embedding(vocabulary_size, embedding_dim, unit_normal)
        self.lstm = LSTM(embedding_dim, hidden_dim)
        self.head = Linear(hidden_dim, vocabulary_size, "plain")

    def encode(self, features: Tensor, training: bool = False) -> Tensor:
        return self.image(ops.mean(features, axis=1))

    def initial_state(self, context: Tensor, batch_size: int) -> Tensor:
        return self.lstm(self.lstm.blank(batch_size), context)

    def decode(self, tokens: Tensor, context: Tensor, prefix: Prefix, training: bool) -> Tensor:
        return self.head(self.lstm.output_of(prefix.recur(self.lstm, self.embedding(tokens))))
