"""VisualGPT: GPT-2 with gates that let each layer choose between the words and the image."""

from typing import Any

import keras
from keras import ops

from submission_kit.networks.decoder import Decoder, Prefix
from submission_kit.networks.layers import Attention, Linear, Tensor, gelu
from submission_kit.networks.models.gpt import GPTBlock, TiedEmbedding
from submission_kit.networks.models.m2t import LEVELS, MeshedEncoder, mesh


class GatedBlock(GPTBlock):
    """GPT-2's block with attention to the image between its halves. One norm serves both."""

    def __init__(
        self, index: int, hidden_dim: int, heads: int, threshold: float, dropout: float
    ) -> None:
        super().__init__(index, hidden_dim, heads, dropout=0.0)
        self.threshold = threshold
        self.image_attention = Attention(
            hidden_dim,
            heads,
            2 * dropout,
            output_kernel=keras.initializers.RandomNormal(stddev=0.02),
        )
        self.gates = [Linear(2 * hidden_dim, hidden_dim, kernel="plain") for _ in range(LEVELS)]
        self.stream_dropout = keras.layers.Dropout(dropout)

    @property
    def image_weights(self) -> list[keras.Variable]:
        return [w for layer in (self.image_attention, *self.gates) for w in layer.weights]

    def call(  # type: ignore[override]
        self, x: Tensor, image: Any, prefix: Prefix, training: bool = False
    ) -> Tensor:
        words = self.stream_dropout(x + self.attend(x, prefix, training), training=training)
        seen = self.image_attention(self.attention_norm(words)[:, None], image, training=training)

        def mix(gate: Tensor, level: Tensor) -> Tensor:
            language = ops.where(gate > self.threshold, gate * words, 0)
            return language + ops.where(gate < 1 - self.threshold, (1 - gate) * level, 0)

        x = mesh(self.gates, words, seen, mix)
        return self.stream_dropout(x + self.transform(x), training=training)


@keras.saving.register_keras_serializable("submission_kit")
class VisualGPT(Decoder):
    """VisualGPT (Chen et al. 2022, arxiv.org/abs/2102.10407). The defaults fit GPT-2 small.

    Args:
        inner_dim: The width of the encoder's feed-forward layers.
        layer_count: The decoder's layers. The encoder always has three.
        threshold: The paper's tau. A gate that is open less than this closes altogether.
        dropout: Doubled on the weights of the attention to the image.

    Example:
        >>> network = VisualGPT(50, feature_dim=8, hidden_dim=24, layer_count=1, padding_id=1)
        >>> tuple(network((ops.ones((1, 98, 8)), ops.array([[2, 7, 9]]))).shape)
        (1, 3, 50)
    """

    def __init__(
        self,
        vocabulary_size: int = 50257,
        feature_dim: int = 2048,
        hidden_dim: int = 768,
        inner_dim: int = 2048,
        heads: int = 12,
        layer_count: int = 12,
        max_positions: int = 1024,
        padding_id: int = 47932,
        threshold: float = 0.2,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.padding_id = padding_id
        self.cache_shape = (layer_count, heads, hidden_dim // heads)
        self.encoder = MeshedEncoder(feature_dim, hidden_dim, heads, inner_dim, 0, dropout, gelu)
        self.embedding = TiedEmbedding(vocabulary_size, max_positions, hidden_dim)
        self.blocks = [
            GatedBlock(index, hidden_dim, heads, threshold, dropout) for index in range(layer_count)
        ]
        # The original copies one block, so its new weights start alike in every layer.
        for block in self.blocks[1:]:
            for copy, first in zip(block.image_weights, self.blocks[0].image_weights, strict=True):
                copy.assign(first)

    def encode(self, features: Tensor, training: bool = False) -> Any:
        levels = self.encoder(features, training=training)
        return [b.image_attention.project(b.attention_norm(levels)) for b in self.blocks]

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        x = self.embedding(tokens, prefix.positions)
        for block, image in zip(self.blocks, context, strict=True):
            x = block(x, image, prefix=prefix, training=training)
        return self.embedding.logits(self.without_padding(x, tokens))
