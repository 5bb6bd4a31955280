"""The one beam search: cached, batched and compiled as a whole."""

from typing import Any, Literal

import numpy as np
from keras import ops, tree

from submission_kit.compiling import compiled
from submission_kit.networks.decoder import Decoder
from submission_kit.networks.layers import FORBIDDEN, Tensor
from submission_kit.networks.stepping import Beam, Hypotheses, Stepper, trigram_counts

Rule = Literal["archive", "frozen", "mean"]


def select(structure: Any, choices: Tensor) -> Any:
    """Pick hypotheses `[batch, n]` from every `[batch, hypothesis, ...]` tensor of a structure."""

    def pick(tensor: Tensor) -> Tensor:
        batch_size, count, *rest = tensor.shape
        rows = ops.reshape(tensor, (batch_size * count, *rest))
        return ops.take(rows, choices + count * ops.arange(batch_size)[:, None], axis=0)

    return tree.map_structure(pick, structure)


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
        eager: Skip compiling, which takes longer than a few short searches.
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
        self._run = compiled(self._search, network.variables, eager)

    def __call__(self, features: Any, prompts: np.ndarray) -> Hypotheses:
        """Continue `prompts`, `[batch, length]`: usually one start token per study."""
        features = None if features is None else ops.convert_to_tensor(features)
        found = self._run(features, ops.convert_to_tensor(prompts, "int32"))
        return Hypotheses(*(ops.convert_to_numpy(part) for part in found))

    def _search(self, features: Any, prompts: Tensor) -> Hypotheses:
        stepper = Stepper(self.network, features, prompts, self.width, self.training)

        def write(written: Tensor, beam: Beam, cache: Any, best: Hypotheses, done: Tensor) -> Any:
            log_probabilities, beam, cache = stepper.advance(written, beam, cache)
            candidates = self._extend(beam, log_probabilities, written)
            best = self._set_aside(best, candidates, done)
            beam = self._survivors(candidates)
            return written + 1, beam, cache, best, done | self._settled(beam, best)

        beam, cache = stepper.start(self.steps)
        batch_size, empty = prompts.shape[0], beam.hypotheses
        nothing = empty._replace(scores=empty.scores + FORBIDDEN)
        # All places start alike, so only one of them may be extended.
        scores = ops.where(ops.arange(self.width) > 0, FORBIDDEN, empty.scores)
        beam = beam._replace(hypotheses=empty._replace(scores=scores))
        *_, best, _ = ops.while_loop(
            lambda written, *loop: (written < self.steps) & ~ops.all(loop[-1]),
            write,
            (ops.array(0, "int32"), beam, cache, nothing, ops.zeros((batch_size,), "bool")),
        )
        return tree.map_structure(lambda part: part[:, : self.keep], best)

    def _extend(self, beam: Beam, log_probabilities: Tensor, written: Tensor) -> Beam:
        """The best extensions of the beam by one token, best first."""
        batch_size, _, vocabulary_size = log_probabilities.shape
        if self.trigram_penalty:
            repeats = trigram_counts(beam.hypotheses.ids, written, vocabulary_size)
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
        """For each study, whether its best captions can no longer change.

        Sums only fall, so no live hypothesis can pass an ended one that is ahead of it.

        A mean can still rise. Hugging Face stops all the same once a full beam of them is ahead.
        """
        needed = self.width if self.rule == "mean" else self.keep
        live = ops.where(beam.ended, FORBIDDEN, self._rank(beam.hypotheses))
        return best.scores[:, needed - 1] >= ops.max(live, axis=1)
