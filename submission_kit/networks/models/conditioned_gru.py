"""A small language model that is shown one vector of the image at every word."""

from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import Linear, Tensor, embedding, project

# Embeddings are small because they are also the output layer. As inputs they are scaled up.
INPUT_SCALE = 4.0


@keras.saving.register_keras_serializable("submission_kit")
class ConditionedGRU(Decoder):
    """A GRU with tied embeddings E (Press and Wolf 2017), given an image's vector v.

    h_t = GRU(h_t-1, 4 E[w_t] + A v)        logits_t = E (h_t + B v) + b
    """

    def __init__(
        self,
        vocabulary_size: int,
        feature_dim: int,
        hidden_dim: int = 256,
        dropout: float = 0.4,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_dim = hidden_dim
        self.embedding = embedding(
            vocabulary_size, hidden_dim, keras.initializers.RandomNormal(stddev=0.1)
        )
        self.image = Linear(feature_dim, 2 * hidden_dim, "plain")
        self.cell = keras.layers.GRUCell(hidden_dim)
        self.cell.build((None, hidden_dim))
        self.bias = self.add_weight((vocabulary_size,), "zeros", name="bias")
        self.dropout = keras.layers.Dropout(dropout)

    def encode(self, features: Tensor, training: bool = False) -> Tensor:
        """A v and B v, end to end."""
        return self.image(self.dropout(features, training=training))

    def initial_state(self, context: Tensor, batch_size: int) -> Tensor:
        return ops.zeros((batch_size, self.hidden_dim), self.compute_dtype)

    def decode(self, tokens: Tensor, context: Tensor, prefix: Prefix, training: bool) -> Tensor:
        to_input, to_output = ops.split(context[:, None], 2, axis=-1)
        inputs = self.dropout(INPUT_SCALE * self.embedding(tokens) + to_input, training=training)
        states = prefix.recur(lambda state, row: self.cell(row, [state])[0], inputs)
        outputs = self.dropout(states + to_output, training=training)
        table, bias = (ops.cast(of, outputs.dtype) for of in (self.embedding.embeddings, self.bias))
        return project(outputs, table) + bias
