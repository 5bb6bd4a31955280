"""R2Gen: a transformer whose decoder norms are steered by a memory of the words so far."""

from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import (
    Attention,
    BuiltLayer,
    FeedForward,
    Linear,
    Tensor,
    embedding,
)


class Norm(BuiltLayer):
    """R2Gen's layer norm: an unbiased deviation, with epsilon outside the root."""

    def __init__(self, hidden_dim: int) -> None:
        super().__init__()
        self.gamma = self.add_weight((hidden_dim,), "ones", name="gamma")
        self.beta = self.add_weight((hidden_dim,), "zeros", name="beta")

    def call(self, x: Tensor) -> Tensor:
        return self.gamma * self.standardise(x) + self.beta

    def standardise(self, x: Tensor) -> Tensor:
        x = ops.cast(x, "float32")
        centred = x - ops.mean(x, axis=-1, keepdims=True)
        variance = ops.sum(ops.square(centred), axis=-1, keepdims=True) / (x.shape[-1] - 1)
        return ops.cast(centred / (ops.sqrt(variance) + 1e-6), self.compute_dtype)


class ConditionalNorm(Norm):
    """The norm whose scale and shift the memory adjusts (MCLN in the paper)."""

    def __init__(self, hidden_dim: int, memory_slots: int) -> None:
        super().__init__(hidden_dim)
        bias = keras.initializers.Constant(0.1)
        self.scale, self.shift = (
            FeedForward(memory_slots * hidden_dim, hidden_dim, output_dim=hidden_dim, bias=bias)
            for _ in range(2)
        )

    def call(self, x: Tensor, memory: Tensor) -> Tensor:  # type: ignore[override]
        scale, shift = self.gamma + self.scale(memory), self.beta + self.shift(memory)
        return scale * self.standardise(x) + shift


class RelationalMemory(BuiltLayer):
    """Slots `[rows, slots, d]` that attend to each new word and are gated like an LSTM's cell."""

    def __init__(self, hidden_dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(hidden_dim, heads, dropout, bias="plain")
        self.feed_forward = FeedForward(hidden_dim, hidden_dim)
        self.word_gates = Linear(hidden_dim, 2 * hidden_dim)
        self.slot_gates = Linear(hidden_dim, 2 * hidden_dim)

    def call(self, slots: Tensor, word: Tensor, training: bool = False) -> Tensor:
        word = word[:, None]
        source = self.attention.project(ops.concatenate([slots, word], axis=1))
        proposal = slots + self.attention(slots, source, training=training)
        proposal = proposal + ops.relu(self.feed_forward(proposal))
        gates = ops.sigmoid(self.word_gates(word) + self.slot_gates(ops.tanh(slots)))
        admit, retain = ops.split(gates, 2, axis=-1)
        return admit * ops.tanh(proposal) + retain * slots


class EncoderBlock(BuiltLayer):
    def __init__(self, hidden_dim: int, heads: int, inner_dim: int, dropout: float) -> None:
        super().__init__()
        self.norms = [Norm(hidden_dim) for _ in range(2)]
        self.attention = Attention(hidden_dim, heads, dropout, bias="plain")
        self.feed_forward = FeedForward(hidden_dim, inner_dim, dropout=dropout)
        self.dropout = keras.layers.Dropout(dropout)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        drop, normed = partial(self.dropout, training=training), self.norms[0](x)
        x = x + drop(self.attention(normed, self.attention.project(normed), training=training))
        return x + drop(self.feed_forward(self.norms[1](x), training=training))


class DecoderBlock(BuiltLayer):
    def __init__(
        self, index: int, hidden_dim: int, heads: int, inner_dim: int, slots: int, dropout: float
    ) -> None:
        super().__init__()
        self.index = index
        self.norms = [ConditionalNorm(hidden_dim, slots) for _ in range(3)]
        self.attention = Attention(hidden_dim, heads, dropout, bias="plain")
        self.image_attention = Attention(hidden_dim, heads, dropout, bias="plain")
        self.feed_forward = FeedForward(hidden_dim, inner_dim, dropout=dropout)
        self.dropout = keras.layers.Dropout(dropout)

    def call(
        self, x: Tensor, memory: Tensor, image: Any, prefix: Prefix, training: bool = False
    ) -> Tensor:
        drop, normed = partial(self.dropout, training=training), self.norms[0](x, memory)
        words = prefix.remember(self.index, self.attention.project(normed))
        x = x + drop(self.attention(normed, words, prefix.visible, training=training))
        x = x + drop(self.image_attention(self.norms[1](x, memory), image, training=training))
        return x + drop(self.feed_forward(self.norms[2](x, memory), training=training))


@keras.saving.register_keras_serializable("submission_kit")
class R2Gen(Decoder):
    """R2Gen (Chen et al. 2020, arxiv.org/abs/2010.16056). The defaults are its sizes for IU X-Ray.

    Args:
        feature_dim: The width of a patch.
        inner_dim: The width of the feed-forward layers.
        layer_count: The layers of the encoder, and of the decoder.
        patch_dropout: The dropout on projected patches; `dropout` is used everywhere else.

    Example:
        >>> network = R2Gen(vocabulary_size=50, feature_dim=8, hidden_dim=16, layer_count=1)
        >>> tuple(network((ops.ones((1, 98, 8)), ops.array([[0, 7, 9]]))).shape)
        (1, 3, 50)
    """

    padding_id = 0

    def __init__(
        self,
        vocabulary_size: int,
        feature_dim: int = 2048,
        hidden_dim: int = 512,
        inner_dim: int = 512,
        heads: int = 8,
        layer_count: int = 3,
        memory_slots: int = 3,
        memory_heads: int = 8,
        dropout: float = 0.1,
        patch_dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_dim, self.memory_slots = hidden_dim, memory_slots
        self.cache_shape = (layer_count, heads, hidden_dim // heads)
        self.patch_projection = Linear(feature_dim, hidden_dim, kernel="plain")
        self.patch_dropout = keras.layers.Dropout(patch_dropout)
        self.encoder_blocks = [
            EncoderBlock(hidden_dim, heads, inner_dim, dropout) for _ in range(layer_count)
        ]
        self.encoder_norm = Norm(hidden_dim)
        self.words = embedding(vocabulary_size, hidden_dim, "glorot_uniform")
        self.dropout = keras.layers.Dropout(dropout)
        self.memory = RelationalMemory(hidden_dim, memory_heads, dropout)
        self.blocks = [
            DecoderBlock(index, hidden_dim, heads, inner_dim, memory_slots, dropout)
            for index in range(layer_count)
        ]
        self.norm = Norm(hidden_dim)
        self.head = Linear(hidden_dim, vocabulary_size, kernel="plain")

    def encoder_layers(self, patches: Tensor, training: bool = False) -> list[Tensor]:
        """The patches after each encoder layer, before the final norm."""
        outputs = [self.patch_dropout(ops.relu(self.patch_projection(patches)), training=training)]
        for block in self.encoder_blocks:
            outputs.append(block(outputs[-1], training=training))
        return outputs[1:]

    def encode(self, features: Tensor, training: bool = False) -> Any:
        encoded = self.encoder_norm(self.encoder_layers(features, training)[-1])
        return [block.image_attention.project(encoded) for block in self.blocks]

    def initial_state(self, context: Any, batch_size: int) -> Tensor:
        slots = ops.eye(self.memory_slots, self.hidden_dim, dtype=self.compute_dtype)
        return ops.broadcast_to(slots, (batch_size, *slots.shape))

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        positions = ops.cast(sinusoids(prefix.positions, self.hidden_dim), self.compute_dtype)
        words = self.words(tokens) * self.hidden_dim**0.5 + positions
        slots = prefix.recur(
            lambda slots, word: self.memory(slots, word, training=training),
            self.dropout(words, training=training),
        )
        memory = ops.reshape(slots, (*ops.shape(tokens), self.memory_slots * self.hidden_dim))
        x = self.dropout(words, training=training)
        for block, image in zip(self.blocks, context, strict=True):
            x = block(x, memory, image, prefix=prefix, training=training)
        return self.head(self.norm(x))


def sinusoids(positions: Tensor, hidden_dim: int) -> Tensor:
    channels = np.arange(hidden_dim)
    frequencies = (1e4 ** -(channels // 2 * 2 / hidden_dim)).astype(np.float32)
    angles = ops.cast(positions[..., None], "float32") * frequencies
    return ops.where(channels % 2 == 0, ops.sin(angles), ops.cos(angles))
