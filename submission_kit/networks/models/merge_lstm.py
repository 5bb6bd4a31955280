"""The next-word classifier of the thesis's Figure 3.4."""

from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import FeedForward, Tensor, embedding
from submission_kit.networks.models.recurrent_layers import LSTM, SMALL_UNIFORM, dense


@keras.saving.register_keras_serializable("submission_kit")
class MergeLSTM(Decoder):
    """An LSTM reads the words alone, and its output is joined to the image's embedding.

    The usual form makes an example of every prefix. The LSTM's state after a prefix does not
    depend on what follows, so one pass over a caption gives all of those examples.
    """

    def __init__(
        self,
        vocabulary_size: int,
        feature_dim: int = 2048,
        hidden_dim: int = 256,
        embedding_dim: int = 200,
        dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.dropout = keras.layers.Dropout(dropout)
        self.image = dense(feature_dim, hidden_dim)
        self.embedding = embedding(vocabulary_size, embedding_dim, SMALL_UNIFORM)
        self.lstm = LSTM(embedding_dim, hidden_dim)
        self.head = FeedForward(
            2 * hidden_dim, hidden_dim, output_dim=vocabulary_size, bias="zeros"
        )

    def encode(self, features: Tensor, training: bool = False) -> Tensor:
        return ops.relu(self.image(self.dropout(ops.mean(features, axis=1), training=training)))

    def initial_state(self, context: Tensor, batch_size: int) -> Tensor:
        return self.lstm.blank(batch_size)

    def decode(self, tokens: Tensor, context: Tensor, prefix: Prefix, training: bool) -> Tensor:
        words = self.dropout(self.embedding(tokens), training=training)
        read = self.lstm.output_of(prefix.recur(self.lstm, words))
        image = ops.broadcast_to(context[:, None], ops.shape(read))
        return self.head(ops.concatenate([image, read], axis=-1))
