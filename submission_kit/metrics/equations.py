"""The Transformer encoder behind every metric here, in Keras operations.

BERT (Devlin et al. 2019), RoBERTa, DistilBERT and BLEURT share one block. DeBERTa (He et al. 2021)
differs only in how it makes the attention logits.

`ops` is `keras.ops`, or on a CPU `openvino_ops`. The weights are arguments and not variables, so
one compiled block serves every layer, and reads them from the checkpoint as they lie.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from submission_kit.metrics.architecture import Architecture

Tensor = Any


@dataclass(frozen=True)
class Equations:
    """The steps of an encoder, for one set of weights. Tokens come as (row, place, width)."""

    ops: Any
    architecture: Architecture
    weights: Mapping[str, Tensor]

    def embed(self, x: Tensor) -> Tensor:
        """From the sum of each token's embeddings to the input of the first block."""
        x = self._norm("embeddings.LayerNorm", x)
        if self.architecture.embedding_size:
            return self._dense("encoder.embedding_projection", x)
        return x

    def block(self, x: Tensor, places: Tensor, mask: Tensor, **positions: Tensor) -> Tensor:
        """The block's output for the tokens at `places`. `mask` is added to their logits."""
        ops = self.ops
        asking = ops.take(x, places, axis=1)
        if self.architecture.is_deberta:
            logits, values = self._disentangled_attention(x, places, **positions)
        else:
            logits, values = self._attention(x, asking)
        context = ops.matmul(ops.softmax(logits + mask, axis=-1), values)
        context = ops.reshape(ops.transpose(context, (0, 2, 1, 3)), ops.shape(asking))

        attended = asking + self._dense("attention.output.dense", context)
        attended = self._norm("attention.output.LayerNorm", attended)
        inner = ops.gelu(self._dense("intermediate.dense", attended), approximate=False)
        return self._norm("output.LayerNorm", attended + self._dense("output.dense", inner))

    def head(self, x: Tensor) -> Tensor:
        """The logits for a text, from the last block's output for its first token."""
        if "pooler.dense.weight" in self.weights:
            x = self.ops.tanh(self._dense("pooler.dense", x))
        return self._dense("head", x)

    def _attention(self, x: Tensor, asking: Tensor) -> tuple[Tensor, Tensor]:
        """The logits q_i·k_j / √h, and the values."""
        queries = self._heads(self._dense("attention.self.query", asking))
        keys = self._heads(self._dense("attention.self.key", x))
        values = self._heads(self._dense("attention.self.value", x))
        return self.ops.multiply(self._products(queries, keys), self._head_width**-0.5), values

    def _disentangled_attention(
        self, x: Tensor, places: Tensor, offsets: Tensor, by_query: Tensor, by_key: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The logits (q_i·k_j + q_i·K_δ + k_j·Q_δ) / √(3h) with δ = i - j, and the values.

        `offsets` holds the embeddings of the δ that occur. For each i and j, `by_query` is the
        index of (i, δ) in the flattened table of q·K, and `by_key` that of (j, δ) in k·Q.
        """
        ops = self.ops
        joined = self._heads(self._dense("attention.self.in_proj", x), parts=3)
        queries, keys, values = ops.split(joined, 3, axis=-1)
        per_head = (1, self.architecture.num_attention_heads, 1, self._head_width)
        queries = ops.take(queries, places, axis=2)
        queries = queries + ops.reshape(self.weights["attention.self.q_bias"], per_head)
        values = values + ops.reshape(self.weights["attention.self.v_bias"], per_head)

        logits = self._products(queries, keys)
        for tokens, name, index in ((queries, "pos_proj", by_query), (keys, "pos_q_proj", by_key)):
            projected = self._heads(self._dense(f"attention.self.{name}", offsets))
            table = self._products(tokens, projected)
            table = ops.reshape(table, (*ops.shape(table)[:2], -1))
            logits = logits + ops.take(table, index, axis=2)
        return ops.multiply(logits, (3 * self._head_width) ** -0.5), values

    @property
    def _head_width(self) -> int:
        return self.architecture.hidden_size // self.architecture.num_attention_heads

    def _heads(self, x: Tensor, parts: int = 1) -> Tensor:
        """From (row, place, width) to (row, head, place, width of a head)."""
        heads = (self.architecture.num_attention_heads, parts * self._head_width)
        x = self.ops.reshape(x, (*self.ops.shape(x)[:2], *heads))
        return self.ops.transpose(x, (0, 2, 1, 3))

    def _products(self, first: Tensor, second: Tensor) -> Tensor:
        """The dot product of each vector in `first` with each in `second`."""
        return self.ops.matmul(first, self.ops.swapaxes(second, -1, -2))

    def _dense(self, name: str, x: Tensor) -> Tensor:
        x = self._products(x, self.weights[f"{name}.weight"])
        return x + self.weights[f"{name}.bias"] if f"{name}.bias" in self.weights else x

    def _norm(self, name: str, x: Tensor) -> Tensor:
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        epsilon = self.architecture.layer_norm_eps
        return self.ops.layer_normalization(x, scale, shift, axis=-1, epsilon=epsilon)
