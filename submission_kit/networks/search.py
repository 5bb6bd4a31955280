"""The one beam search: cached, batched and compiled as a whole.

The key and value cache only grows. Step t writes its K hypotheses into slots tK to tK + K - 1 of
their study, and each hypothesis carries a mask of the slots that are its ancestors. Choosing
among hypotheses therefore moves masks, and never the cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import keras
import numpy as np
from keras import ops, tree

from submission_kit.networks.decoder import Cell, Decoder
from submission_kit.networks.layers import FORBIDDEN, Tensor

Rule = Literal["archive", "frozen", "mean"]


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


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with XLA. JAX does so by itself for a loop, which is where the time goes."""
    if keras.backend.backend() != "tensorflow":
        return function
    import tensorflow as tf

    # As a partial, it is not mistaken for a retracing of another network's search.
    return tf.function(partial(function), jit_compile=True, autograph=False)


def select(structure: Any, choices: Tensor) -> Any:
    """Pick hypotheses `[batch, n]` from every `[batch, hypothesis, ...]` tensor of a structure."""

    def pick(tensor: Tensor) -> Tensor:
        batch_size, count, *rest = tensor.shape
        rows = ops.reshape(tensor, (batch_size * count, *rest))
        return ops.take(rows, choices + count * ops.arange(batch_size)[:, None], axis=0)

    return tree.map_structure(pick, structure)


def _trigram_counts(ids: Tensor, written: Tensor, vocabulary_size: int) -> Tensor:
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


class BeamSearch:
    """Finds the likeliest captions for a batch of studies. A width of 1 is greedy decoding.

    Args:
        network: Any `Decoder`. The search follows its weights as they train.
        width: The number of hypotheses that each step keeps.
        steps: The most tokens to write, the end token included.
        end_id: The token that ends a caption.
        rule: What becomes of an ended hypothesis. "archive" (R2Gen) sets it aside and refills its
            place a step later. "frozen" (M2T, VisualGPT) leaves it in the beam, where better
            ones can push it out. "mean" (Hugging Face) sets it aside, refills its place at once,
            and ranks by mean instead of summed log-probability.
        keep: How many captions to return per study. The search stops once they are settled.
        trigram_penalty: Taken from a token's log-probability for each earlier occurrence of the
            trigram that it would complete. R2Gen's greedy decoding uses 1.386.
        training: Whether dropout is on, as in self-critical training.
        eager: Skip compiling, which takes longer than a trial's whole search.
    """

    def __init__(
        self,
        network: Decoder,
        *,
        width: int,
        steps: int,
        end_id: int,
        rule: Rule,
        keep: int = 1,
        trigram_penalty: float = 0.0,
        training: bool = False,
        eager: bool = False,
    ) -> None:
        self.network, self.width, self.steps, self.end_id = network, width, steps, end_id
        self.rule, self.keep, self.training = rule, keep, training
        self.trigram_penalty = trigram_penalty
        self._run = self._search if eager else compiled(self._search)

    def __call__(self, features: Any, prompts: np.ndarray) -> Hypotheses:
        """Continue `prompts`, `[batch, length]`: usually one start token per study."""
        features = None if features is None else ops.convert_to_tensor(features)
        found = self._run(features, ops.convert_to_tensor(prompts, "int32"))
        return Hypotheses(*(ops.convert_to_numpy(part) for part in found))

    def _search(self, features: Any, prompts: Tensor) -> Hypotheses:
        network = self.network
        context = network.encode(features, self.training)
        batch_size, prompt_length = prompts.shape
        slot_count = (prompt_length - 1 + self.steps) * self.width

        def advance(step: Tensor, beam: Beam, cache: Any) -> tuple[Tensor, Beam, Any]:
            prefix = CachedStep(step, beam, network.attendable(beam.tokens, step), cache)
            logits = network.decode(beam.tokens, context, prefix, self.training)
            beam = beam._replace(ancestors=prefix.visible, state=prefix.state)
            return ops.log_softmax(ops.cast(logits, "float32")), beam, prefix.cache

        def read(step: Tensor, loop: Any) -> Any:
            _, beam, cache = advance(step, *loop)
            following = ops.take(prompts, step + 1, axis=1)[:, None]
            return beam._replace(tokens=ops.repeat(following, self.width, axis=1)), cache

        def write(written: Tensor, beam: Beam, cache: Any, best: Hypotheses, done: Tensor) -> Any:
            log_probabilities, beam, cache = advance(written + prompt_length - 1, beam, cache)
            candidates = self._extend(beam, log_probabilities, written)
            best = self._set_aside(best, candidates, done)
            beam = self._survivors(candidates)
            return written + 1, beam, cache, best, done | self._settled(beam, best)

        layers, heads, head_dim = network.cache_shape
        empty = ops.zeros((batch_size, heads, slot_count, head_dim), network.compute_dtype)
        beam, cache = self._first_beam(context, prompts, slot_count), [(empty, empty)] * layers
        if prompt_length > 1:
            beam, cache = ops.fori_loop(0, prompt_length - 1, read, (beam, cache))
        nothing = beam.hypotheses._replace(scores=ops.full((batch_size, self.width), FORBIDDEN))
        *_, best, _ = ops.while_loop(
            lambda written, *loop: (written < self.steps) & ~ops.all(loop[-1]),
            write,
            (ops.array(0, "int32"), beam, cache, nothing, ops.zeros((batch_size,), "bool")),
        )
        return tree.map_structure(lambda part: part[:, : self.keep], best)

    def _first_beam(self, context: Any, prompts: Tensor, slot_count: int) -> Beam:
        shape = (prompts.shape[0], self.width)
        hypotheses = Hypotheses(
            ids=ops.zeros((*shape, self.steps), "int32"),
            log_probabilities=ops.zeros((*shape, self.steps), "float32"),
            lengths=ops.zeros(shape, "int32"),
            # All places start alike, so only one of them may be extended.
            scores=ops.broadcast_to(ops.where(ops.arange(self.width) > 0, FORBIDDEN, 0.0), shape),
        )
        tokens, state = tree.map_structure(
            lambda x: ops.repeat(x[:, None], self.width, axis=1),
            (prompts[:, 0], self.network.initial_state(context, shape[0])),
        )
        ancestors = ops.zeros((*shape, slot_count), "bool")
        return Beam(hypotheses, tokens, ops.zeros(shape, "bool"), ancestors, state)

    def _extend(self, beam: Beam, log_probabilities: Tensor, written: Tensor) -> Beam:
        """The best extensions of the beam by one token, best first."""
        batch_size, _, vocabulary_size = log_probabilities.shape
        if self.trigram_penalty:
            repeats = _trigram_counts(beam.hypotheses.ids, written, vocabulary_size)
            log_probabilities -= self.trigram_penalty * repeats
        filler = ops.where(ops.arange(vocabulary_size) == 0, 0.0, FORBIDDEN)
        after_the_end = filler if self.rule == "frozen" else FORBIDDEN
        log_probabilities = ops.where(beam.ended[..., None], after_the_end, log_probabilities)
        totals = beam.hypotheses.scores[..., None] + log_probabilities
        # Each hypothesis can end in one way, so twice the width holds a full beam of live ones.
        count = self.width * (2 if self.rule == "mean" else 1)
        scores, choices = ops.top_k(ops.reshape(totals, (batch_size, -1)), count)
        chosen = select(ops.reshape(log_probabilities, (batch_size, -1)), choices)
        parents, tokens = select(beam, choices // vocabulary_size), choices % vocabulary_size
        past, now = parents.hypotheses, ops.equal(ops.arange(self.steps), written)
        hypotheses = Hypotheses(
            ids=ops.where(now, tokens[..., None], past.ids),
            log_probabilities=ops.where(now, chosen[..., None], past.log_probabilities),
            lengths=past.lengths + ops.cast(~parents.ended, "int32"),
            scores=scores,
        )
        ended = parents.ended | ops.equal(tokens, self.end_id) | (written == self.steps - 1)
        return parents._replace(hypotheses=hypotheses, tokens=tokens, ended=ended)

    def _rank(self, hypotheses: Hypotheses) -> Tensor:
        if self.rule == "mean":
            return hypotheses.scores / ops.cast(hypotheses.lengths, "float32")
        return hypotheses.scores

    def _set_aside(self, best: Hypotheses, candidates: Beam, done: Tensor) -> Hypotheses:
        """The best ended hypotheses so far. A study that is done ignores later steps."""
        leading = tree.map_structure(lambda part: part[:, : self.width], candidates)
        counted = leading.ended & ~done[:, None]
        ended = leading.hypotheses._replace(
            scores=ops.where(counted, self._rank(leading.hypotheses), FORBIDDEN)
        )
        if self.rule == "frozen":  # only what is still in the beam counts
            best = best._replace(scores=ops.where(done[:, None], best.scores, FORBIDDEN))
        both = tree.map_structure(lambda *parts: ops.concatenate(parts, axis=1), best, ended)
        return select(both, ops.top_k(both.scores, self.width)[1])

    def _survivors(self, candidates: Beam) -> Beam:
        if self.rule != "mean":
            return candidates
        live = ops.where(candidates.ended, FORBIDDEN, candidates.hypotheses.scores)
        return select(candidates, ops.top_k(live, self.width)[1])

    def _settled(self, beam: Beam, best: Hypotheses) -> Tensor:
        """Sums only fall, so no live hypothesis can pass an ended one that is ahead of it.

        A mean can still rise. Hugging Face stops all the same once a full beam of them is ahead.
        """
        needed = self.width if self.rule == "mean" else self.keep
        live = ops.where(beam.ended, FORBIDDEN, self._rank(beam.hypotheses))
        return best.scores[:, needed - 1] >= ops.max(live, axis=1)
