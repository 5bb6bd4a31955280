"""What the recurrent decoders share: a cell whose state is one tensor, and additive attention."""

import keras
from keras import ops

from submission_kit.networks.layers import BuiltLayer, Linear, Tensor

# Keras's default, which the tutorials behind these networks keep.
SMALL_UNIFORM = "uniform"


def dense(input_dim: int, output_dim: int) -> Linear:
    return Linear(input_dim, output_dim, bias="zeros")


class LSTM(BuiltLayer):
    """One step of an LSTM. Its state is the output and the memory, end to end."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.hidden_dim = hidden_dim
        self.cell = keras.layers.LSTMCell(hidden_dim)
        self.cell.build((None, input_dim))

    def call(self, state: Tensor, x: Tensor) -> Tensor:
        _, state = self.cell(x, ops.split(state, 2, axis=-1))
        return ops.concatenate(state, axis=-1)

    def blank(self, batch_size: int) -> Tensor:
        return ops.zeros((batch_size, 2 * self.hidden_dim), self.compute_dtype)

    def output_of(self, state: Tensor) -> Tensor:
        return state[..., : self.hidden_dim]


class AdditiveAttention(BuiltLayer):
    """Bahdanau's attention over patches, in two halves so that their keys can be kept.

    Calling it takes one query per row. In a search, a study's hypotheses are consecutive rows.
    """

    def __init__(self, feature_dim: int, query_dim: int, attention_dim: int) -> None:
        super().__init__()
        self.key = dense(feature_dim, attention_dim)
        self.query = dense(query_dim, attention_dim)
        self.score = Linear(attention_dim, 1, bias=None)  # A softmax ignores a bias.

    def project(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        return self.key(patches), ops.cast(patches, self.compute_dtype)

    def call(self, queries: Tensor, source: tuple[Tensor, Tensor]) -> Tensor:
        keys, values = source
        queries = ops.reshape(self.query(queries), (ops.shape(keys)[0], -1, 1, keys.shape[-1]))
        scores = self.score(ops.tanh(keys[:, None] + queries))[..., 0]
        weights = ops.cast(ops.softmax(ops.cast(scores, "float32")), values.dtype)
        return ops.reshape(ops.matmul(weights, values), (-1, values.shape[-1]))
