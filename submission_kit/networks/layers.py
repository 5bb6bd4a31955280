"""The layers that every network is made of.

They take their sizes up front, so a network has all its weights as soon as it is constructed.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

type Tensor = Any
FORBIDDEN = -1e9


def gelu(x: Tensor) -> Tensor:
    return ops.gelu(x, approximate=True)


def plain(input_dim: int) -> keras.Initializer:
    """PyTorch's default for the weight and the bias of a linear layer."""
    return keras.initializers.RandomUniform(-(input_dim**-0.5), input_dim**-0.5)


def layer_norm(hidden_dim: int) -> keras.Layer:
    layer = keras.layers.LayerNormalization(epsilon=1e-5)
    layer.build((None, None, hidden_dim))
    return layer


def embedding(rows: int, hidden_dim: int, initializer: Any, trainable: bool = True) -> keras.Layer:
    layer = keras.layers.Embedding(rows, hidden_dim, initializer, trainable=trainable)
    layer.build()
    return layer


class BuiltLayer(keras.Layer):
    """A layer that makes its weights in its constructor, and has nothing left to build."""

    def __init__(self) -> None:
        super().__init__()
        self.built = True


def project(x: Tensor, matrix: Tensor) -> Tensor:
    """Multiply the last axis by a matrix `[output, input]`, for all studies in one product."""
    output_dim, input_dim = matrix.shape
    rows = ops.matmul(ops.reshape(x, (-1, input_dim)), ops.transpose(matrix))
    return ops.reshape(rows, (*ops.shape(x)[:-1], output_dim))


class Linear(BuiltLayer):
    """A dense layer whose kernel is `[output, input]`, which XLA multiplies faster by few rows.

    `kernel` and `bias` are initialisers; "plain" is PyTorch's default, and None means no bias.
    """

    def __init__(
        self, input_dim: int, output_dim: int, kernel: Any = "glorot_uniform", bias: Any = "plain"
    ) -> None:
        super().__init__()
        kernel, bias = (plain(input_dim) if name == "plain" else name for name in (kernel, bias))
        self.kernel = self.add_weight((output_dim, input_dim), kernel, name="kernel")
        self.bias = None if bias is None else self.add_weight((output_dim,), bias, name="bias")

    def call(self, x: Tensor) -> Tensor:
        product = project(x, self.kernel)
        return product if self.bias is None else product + self.bias


class FeedForward(BuiltLayer):
    """Two linear layers around an activation and its dropout."""

    def __init__(
        self,
        input_dim: int,
        inner_dim: int,
        activation: Callable[[Tensor], Tensor] = ops.relu,
        dropout: float = 0.0,
        output_dim: int | None = None,
        bias: Any = "plain",
    ) -> None:
        super().__init__()
        self.inner = Linear(input_dim, inner_dim, bias=bias)
        self.outer = Linear(inner_dim, output_dim or input_dim, bias=bias)
        self.activation = activation
        self.dropout = keras.layers.Dropout(dropout)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        return self.outer(self.dropout(self.activation(self.inner(x)), training=training))


class Attention(BuiltLayer):
    """Multi-head attention, in two halves so that keys and values can be kept.

    `project` turns a source `[..., S, d]` into keys and values `[..., heads, S, d / heads]`.
    Calling the layer attends to them from `[..., Q, d]`; leading axes broadcast. `visible`
    is `[batch, Q, S]`. `dropout` acts on the attention weights.
    """

    def __init__(
        self,
        hidden_dim: int,
        heads: int,
        dropout: float = 0.0,
        bias: Any = "zeros",
        scaled: bool = True,
        output_kernel: Any = "glorot_uniform",
    ) -> None:
        super().__init__()
        self.heads, self.head_dim = heads, hidden_dim // heads
        self.scale = self.head_dim**-0.5 if scaled else 1.0
        self.query = Linear(hidden_dim, hidden_dim, bias=bias)
        self.key = Linear(hidden_dim, hidden_dim, bias=bias)
        self.value = Linear(hidden_dim, hidden_dim, bias=bias)
        self.merge = Linear(hidden_dim, hidden_dim, output_kernel, bias or "zeros")
        self.dropout = keras.layers.Dropout(dropout)

    def split_heads(self, x: Tensor) -> Tensor:
        return ops.swapaxes(ops.reshape(x, (*ops.shape(x)[:-1], self.heads, self.head_dim)), -2, -3)

    def project(self, source: Tensor) -> tuple[Tensor, Tensor]:
        return self.split_heads(self.key(source)), self.split_heads(self.value(source))

    def call(
        self,
        x: Tensor,
        source: tuple[Tensor, Tensor],
        visible: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        keys, values = source
        queries = self.split_heads(self.query(x) * self.scale)
        # Left to broadcast by itself, XLA copies the keys at every step of a search.
        queries = ops.broadcast_to(queries, (*ops.shape(keys)[:-2], *ops.shape(queries)[-2:]))
        scores = ops.cast(ops.matmul(queries, ops.swapaxes(keys, -1, -2)), "float32")
        if visible is not None:
            scores = ops.where(visible[:, None], scores, FORBIDDEN)
        weights = self.dropout(ops.cast(ops.softmax(scores), values.dtype), training=training)
        mixed = ops.swapaxes(ops.matmul(weights, values), -2, -3)
        return self.merge(ops.reshape(mixed, (*ops.shape(mixed)[:-2], self.heads * self.head_dim)))
