"""The Meshed-Memory Transformer, and the encoder and gates that VisualGPT takes from it."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import (
    Attention,
    BuiltLayer,
    FeedForward,
    Linear,
    Tensor,
    embedding,
    layer_norm,
)

LEVELS = 3  # the encoder's layers, each of which the decoder attends to


class AddAndNorm(BuiltLayer):
    def __init__(self, hidden_dim: int, dropout: float) -> None:
        super().__init__()
        self.dropout = keras.layers.Dropout(dropout)
        self.norm = layer_norm(hidden_dim)

    def call(self, x: Tensor, change: Tensor, training: bool = False) -> Tensor:
        return self.norm(x + self.dropout(change, training=training))


class MemoryAttention(Attention):
    """Attention to the source and to learned slots, which are stored unscaled."""

    def __init__(self, hidden_dim: int, heads: int, slots: int) -> None:
        super().__init__(hidden_dim, heads)
        limit = (6 / (hidden_dim * (slots + 1))) ** 0.5
        self.slot_keys, self.slot_values = (
            self.add_weight(
                (1, slots, hidden_dim), keras.initializers.RandomUniform(-limit, limit), name=name
            )
            for name in ("slot_keys", "slot_values")
        )

    def project(self, source: Tensor) -> tuple[Tensor, Tensor]:
        def extend(projected: Tensor, slots: Tensor, square_of_scale: int) -> Tensor:
            slots = self.split_heads(ops.cast(slots * square_of_scale**0.5, projected.dtype))
            slots = ops.broadcast_to(slots, (ops.shape(source)[0], *slots.shape[1:]))
            return ops.concatenate([projected, slots], axis=-2)

        keys, values = super().project(source)
        return (
            extend(keys, self.slot_keys, self.head_dim),
            extend(values, self.slot_values, self.slot_values.shape[1]),
        )


class EncoderBlock(BuiltLayer):
    def __init__(
        self, hidden_dim: int, heads: int, inner_dim: int, slots: int, dropout: float
    ) -> None:
        super().__init__()
        self.attention = (
            MemoryAttention(hidden_dim, heads, slots) if slots else Attention(hidden_dim, heads)
        )
        self.feed_forward = FeedForward(hidden_dim, inner_dim, dropout=dropout)
        self.sums = [AddAndNorm(hidden_dim, dropout) for _ in range(2)]

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        x = self.sums[0](x, self.attention(x, self.attention.project(x)), training=training)
        return self.sums[1](x, self.feed_forward(x, training=training), training=training)


class MeshedEncoder(BuiltLayer):
    """Patches in; the output of every layer out, as `[batch, level, patch, d]`."""

    def __init__(
        self,
        feature_dim: int,
        hidden_dim: int,
        heads: int,
        inner_dim: int,
        slots: int,
        dropout: float,
        activation: Callable[[Tensor], Tensor],
    ) -> None:
        super().__init__()
        self.projection = Linear(feature_dim, hidden_dim)
        self.activation = activation
        self.dropout = keras.layers.Dropout(dropout)
        self.norm = layer_norm(hidden_dim)
        self.blocks = [
            EncoderBlock(hidden_dim, heads, inner_dim, slots, dropout) for _ in range(LEVELS)
        ]

    def call(self, patches: Tensor, training: bool = False) -> Tensor:
        projected = self.activation(self.projection(patches))
        levels = [self.norm(self.dropout(projected, training=training))]
        for block in self.blocks:
            levels.append(block(levels[-1], training=training))
        return ops.stack(levels[1:], axis=1)


def mesh(
    gates: Sequence[Linear],
    words: Tensor,
    seen: Tensor,
    mix: Callable[[Tensor, Tensor], Tensor],
) -> Tensor:
    """Sum `mix(gate, level)` over what the words have `seen` at each level of the encoder."""
    mixed = [
        mix(ops.sigmoid(gate(ops.concatenate([words, level], axis=-1))), level)
        for gate, level in zip(gates, ops.unstack(seen, axis=1), strict=True)
    ]
    return sum(mixed[1:], mixed[0]) * LEVELS**-0.5


class DecoderBlock(BuiltLayer):
    def __init__(
        self, index: int, hidden_dim: int, heads: int, inner_dim: int, dropout: float
    ) -> None:
        super().__init__()
        self.index = index
        self.attention = Attention(hidden_dim, heads)
        self.image_attention = Attention(hidden_dim, heads)
        self.gates = [Linear(2 * hidden_dim, hidden_dim, bias="zeros") for _ in range(LEVELS)]
        self.feed_forward = FeedForward(hidden_dim, inner_dim, dropout=dropout)
        self.sums = [AddAndNorm(hidden_dim, dropout) for _ in range(3)]

    def call(self, x: Tensor, image: Any, prefix: Prefix, training: bool = False) -> Tensor:
        source = prefix.remember(self.index, self.attention.project(x))
        words = self.sums[0](x, self.attention(x, source, prefix.visible), training=training)
        query = words[:, None]
        seen = self.sums[1](query, self.image_attention(query, image), training=training)
        x = mesh(self.gates, words, seen, ops.multiply)
        return self.sums[2](x, self.feed_forward(x, training=training), training=training)


@keras.saving.register_keras_serializable("submission_kit")
class M2T(Decoder):
    """The Meshed-Memory Transformer (Cornia et al. 2020, arxiv.org/abs/1912.08226), at its sizes.

    Args:
        layer_count: The decoder's layers. The encoder always has three.
        max_positions: One more than the longest caption; the original has 55.

    Example:
        >>> network = M2T(vocabulary_size=50, feature_dim=8, hidden_dim=16, layer_count=1)
        >>> tuple(network((ops.ones((1, 98, 8)), ops.array([[2, 7, 9]]))).shape)
        (1, 3, 50)
    """

    def __init__(
        self,
        vocabulary_size: int,
        feature_dim: int = 2048,
        hidden_dim: int = 512,
        inner_dim: int = 2048,
        heads: int = 8,
        layer_count: int = 3,
        memory_slots: int = 40,
        max_positions: int = 61,
        padding_id: int = 1,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.padding_id = padding_id
        self.cache_shape = (layer_count, heads, hidden_dim // heads)
        self.encoder = MeshedEncoder(
            feature_dim, hidden_dim, heads, inner_dim, memory_slots, dropout, ops.relu
        )
        self.words = embedding(vocabulary_size, hidden_dim, "glorot_uniform")
        # The original overwrites its sinusoids with random numbers, and never trains them.
        self.positions = embedding(max_positions, hidden_dim, "glorot_uniform", trainable=False)
        self.blocks = [
            DecoderBlock(index, hidden_dim, heads, inner_dim, dropout)
            for index in range(layer_count)
        ]
        self.head = Linear(hidden_dim, vocabulary_size, bias=None)

    def encode(self, features: Tensor, training: bool = False) -> Any:
        levels = self.encoder(features, training=training)
        return [block.image_attention.project(levels) for block in self.blocks]

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        x = self.words(tokens) + self.positions(prefix.positions + 1)
        for block, image in zip(self.blocks, context, strict=True):
            x = block(x, image, prefix=prefix, training=training)
        return self.head(self.without_padding(x, tokens))
