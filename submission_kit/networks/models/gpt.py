"""GPT-2 and GPT-Neo: one pre-norm language model with two kinds of attention."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import (
    Attention,
    BuiltLayer,
    FeedForward,
    Tensor,
    embedding,
    gelu,
    layer_norm,
    project,
)


class GPTBlock(BuiltLayer):
    """Self-attention and a feed-forward layer. A `window` limits how far back a token sees."""

    def __init__(
        self,
        index: int,
        hidden_dim: int,
        heads: int,
        dropout: float,
        neo: bool = False,
        window: int | None = None,
    ) -> None:
        super().__init__()
        self.index, self.window = index, window
        self.attention_norm = layer_norm(hidden_dim)
        self.attention = Attention(
            hidden_dim, heads, dropout, bias=None if neo else "zeros", scaled=not neo
        )
        self.feed_forward_norm = layer_norm(hidden_dim)
        self.feed_forward = FeedForward(hidden_dim, 4 * hidden_dim, gelu, bias="zeros")
        self.dropout = keras.layers.Dropout(dropout)

    def attend(self, x: Tensor, prefix: Prefix, training: bool) -> Tensor:
        normed, visible = self.attention_norm(x), prefix.visible
        if self.window is not None:
            visible &= prefix.positions[..., None] - prefix.slot_positions < self.window
        source = prefix.remember(self.index, self.attention.project(normed))
        return self.attention(normed, source, visible, training=training)

    def transform(self, x: Tensor) -> Tensor:
        return self.feed_forward(self.feed_forward_norm(x))

    def call(self, x: Tensor, prefix: Prefix, training: bool = False) -> Tensor:
        x = x + self.dropout(self.attend(x, prefix, training), training=training)
        return x + self.dropout(self.transform(x), training=training)


class TiedEmbedding(BuiltLayer):
    """Token and position tables on the way in; a norm and the same token table on the way out."""

    def __init__(self, vocabulary_size: int, max_positions: int, hidden_dim: int) -> None:
        super().__init__()
        normal = keras.initializers.RandomNormal
        self.tokens = embedding(vocabulary_size, hidden_dim, normal(stddev=0.02))
        self.positions = embedding(max_positions, hidden_dim, normal(stddev=0.01))
        self.norm = layer_norm(hidden_dim)

    def call(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.tokens(tokens) + self.positions(positions)

    def logits(self, x: Tensor) -> Tensor:
        return project(self.norm(x), ops.cast(self.tokens.embeddings, self.compute_dtype))


@keras.saving.register_keras_serializable("submission_kit")
class GPT(Decoder):
    """GPT-2 (Radford et al. 2019) or GPT-Neo (Black et al. 2021). The defaults are GPT-2 small.

    Args:
        neo: Attend as GPT-Neo does, with unscaled scores and no bias on queries, keys and values.
        windows: How far back the layers see, repeated over the layers. None is all the way.

    Example:
        >>> network = GPT(vocabulary_size=50, hidden_dim=16, heads=2, layer_count=1)
        >>> tuple(network((None, ops.array([[1, 2, 3]]))).shape)
        (1, 3, 50)
    """

    def __init__(
        self,
        vocabulary_size: int = 50257,
        hidden_dim: int = 768,
        heads: int = 12,
        layer_count: int = 12,
        max_positions: int = 1024,
        dropout: float = 0.1,
        neo: bool = False,
        windows: Sequence[int | None] = (None,),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.neo, self.max_positions = neo, max_positions
        self.cache_shape = (layer_count, heads, hidden_dim // heads)
        self.embedding = TiedEmbedding(vocabulary_size, max_positions, hidden_dim)
        self.dropout = keras.layers.Dropout(dropout)
        self.blocks = [
            GPTBlock(index, hidden_dim, heads, dropout, neo, windows[index % len(windows)])
            for index in range(layer_count)
        ]

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        x = self.dropout(self.embedding(tokens, prefix.positions), training=training)
        for block in self.blocks:
            x = block(x, prefix=prefix, training=training)
        return self.embedding.logits(x)
