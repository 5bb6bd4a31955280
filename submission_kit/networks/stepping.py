"""Decoding a token at a time, with a key and value cache, for the beam search.

The cache only grows. Step t writes its K hypotheses into slots tK to tK + K - 1 of their study,
and each hypothesis carries a mask of the slots that are its ancestors. Choosing among hypotheses
therefore moves masks, and never the cache.
"""

from typing import Any, NamedTuple

from keras import ops, tree

from submission_kit.networks.decoder import Cell, Decoder
from submission_kit.networks.layers import Tensor


class Hypotheses(NamedTuple):
    """Captions, best first. They omit the prompt, include the end token, and are filled with 0."""

    ids: Tensor  # [batch, hypothesis, step]
    log_probabilities: Tensor  # [batch, hypothesis, step]
    lengths: Tensor  # [batch, hypothesis]
    scores: Tensor  # [batch, hypothesis]


class Beam(NamedTuple):
    """What each hypothesis in the beam carries from one step to the next."""

    hypotheses: Hypotheses
    tokens: Tensor
    ended: Tensor
    ancestors: Tensor
    state: Any


def trigram_counts(ids: Tensor, written: Tensor, vocabulary_size: int) -> Tensor:
    """How often each token has followed the last two of the `written` tokens."""
    first, second = (ops.take(ids, ops.maximum(written - n, 0), axis=-1)[..., None] for n in (2, 1))
    matches = ops.equal(ids[..., :-2], first) & ops.equal(ids[..., 1:-1], second)
    matches &= ops.arange(2, ids.shape[-1]) < written
    return ops.sum(ops.one_hot(ops.where(matches, ids[..., 2:], -1), vocabulary_size), axis=-2)


class CachedStep:
    """The prefix of one search step, in which each hypothesis of a study is one query."""

    def __init__(self, step: Tensor, beam: Beam, attendable: Tensor, cache: list[Any]) -> None:
        _, width, slot_count = beam.ancestors.shape
        slots = ops.arange(slot_count)
        self.first_slot = step * width
        self.positions = ops.zeros((1, width), "int32") + step
        self.slot_positions = slots // width
        own_slot = ops.equal(slots, self.first_slot + ops.arange(width)[:, None])
        self.visible = beam.ancestors | (own_slot & attendable[..., None])
        self.cache, self.state = list(cache), beam.state

    def remember(self, layer: int, source: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        corner = ops.stack([0, 0, self.first_slot, 0])
        self.cache[layer] = tree.map_structure(
            lambda kept, new: ops.slice_update(kept, corner, new), self.cache[layer], source
        )
        return self.cache[layer]

    def recur(self, cell: Cell, inputs: Tensor) -> Tensor:
        rows = tree.map_structure(
            lambda x: ops.reshape(x, (-1, *x.shape[2:])), (self.state, inputs)
        )
        self.state = tree.map_structure(
            lambda x: ops.reshape(x, (*inputs.shape[:2], *x.shape[1:])), cell(*rows)
        )
        return self.state


class Stepper:
    """Feeds a network `width` hypotheses for each study of a batch, a token at a time."""

    def __init__(
        self, network: Decoder, features: Any, prompts: Tensor, width: int, training: bool = False
    ) -> None:
        self.network, self.prompts, self.width, self.training = network, prompts, width, training
        self.context = network.encode(features, training)

    def start(self, steps: int) -> tuple[Beam, Any]:
        """Empty hypotheses of `steps` tokens, and the cache with the prompts read into it."""
        network, (batch_size, prompt_length) = self.network, self.prompts.shape
        shape, slot_count = (batch_size, self.width), (prompt_length - 1 + steps) * self.width
        hypotheses = Hypotheses(
            ids=ops.zeros((*shape, steps), "int32"),
            log_probabilities=ops.zeros((*shape, steps), "float32"),
            lengths=ops.zeros(shape, "int32"),
            scores=ops.zeros(shape, "float32"),
        )
        tokens, state = tree.map_structure(
            lambda x: ops.repeat(x[:, None], self.width, axis=1),
            (self.prompts[:, 0], network.initial_state(self.context, batch_size)),
        )
        ancestors = ops.zeros((*shape, slot_count), "bool")
        beam = Beam(hypotheses, tokens, ops.zeros(shape, "bool"), ancestors, state)
        layers, heads, head_dim = network.cache_shape
        empty = ops.zeros((batch_size, heads, slot_count, head_dim), network.compute_dtype)
        start = (beam, [(empty, empty)] * layers)
        return (
            ops.fori_loop(0, prompt_length - 1, self._read, start) if prompt_length > 1 else start
        )

    def advance(self, written: Tensor, beam: Beam, cache: Any) -> tuple[Tensor, Beam, Any]:
        """The log-probabilities of the next token, after `written` tokens beyond the prompt."""
        return self._decode(written + self.prompts.shape[1] - 1, beam, cache)

    def _read(self, position: Tensor, loop: Any) -> Any:
        _, beam, cache = self._decode(position, *loop)
        following = ops.take(self.prompts, position + 1, axis=1)[:, None]
        return beam._replace(tokens=ops.repeat(following, self.width, axis=1)), cache

    def _decode(self, position: Tensor, beam: Beam, cache: Any) -> tuple[Tensor, Beam, Any]:
        prefix = CachedStep(position, beam, self.network.attendable(beam.tokens, position), cache)
        logits = self.network.decode(beam.tokens, self.context, prefix, self.training)
        beam = beam._replace(ancestors=prefix.visible, state=prefix.state)
        return ops.log_softmax(ops.cast(logits, "float32")), beam, prefix.cache
