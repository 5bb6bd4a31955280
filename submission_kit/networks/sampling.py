"""Seeded top-k sampling from any `Decoder`: cached, batched and compiled as a whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from submission_kit.networks.decoder import Decoder
from submission_kit.networks.layers import FORBIDDEN, Tensor
from submission_kit.networks.stepping import Beam, Hypotheses, Stepper, compiled, trigram_counts


class Sampler:
    """Draws several captions for each study of a batch (Fan et al. 2018).

    A study's samples depend on its own seed, and not on the rest of the batch. Their
    `log_probabilities` and summed `scores` are the network's own, before any option below.

    Args:
        samples: How many captions to draw for each study. They come in the order drawn.
        steps: The most tokens to write, the end token included.
        end_id: The token that ends a caption.
        top_k: Draw from only this many of the likeliest tokens. None is all, and 1 is greedy.
        temperature: Divides the log-probabilities. Below 1 it favours the likely tokens.
        forbidden: Tokens that are never drawn, such as `<unk>`.
        trigram_penalty: Taken from a token's log-probability for each earlier occurrence of the
            trigram that it would complete.
        eager: Skip compiling, which takes longer than a few short draws.
    """

    def __init__(
        self,
        network: Decoder,
        *,
        samples: int,
        steps: int,
        end_id: int,
        top_k: int | None = None,
        temperature: float = 1.0,
        forbidden: Sequence[int] = (),
        trigram_penalty: float = 0.0,
        eager: bool = False,
    ) -> None:
        if temperature <= 0 or (top_k is not None and top_k < 1):
            raise ValueError("temperature and top_k must be above 0. For greedy decoding, top_k=1.")
        self.network, self.samples, self.steps, self.end_id = network, samples, steps, end_id
        self.top_k, self.temperature = top_k, temperature
        self.forbidden, self.trigram_penalty = list(forbidden), trigram_penalty
        self._run = compiled(self._sample, eager)

    def __call__(
        self, features: Any, prompts: np.ndarray, seeds: Sequence[int | Sequence[int]]
    ) -> Hypotheses:
        """Continue `prompts`, `[batch, length]`, with one seed for each study."""
        shape = (self.samples, self.steps)
        uniforms = np.stack([np.random.default_rng(seed).random(shape, "f") for seed in seeds])
        features = None if features is None else ops.convert_to_tensor(features)
        prompts = ops.convert_to_tensor(prompts, "int32")
        drawn = self._run(features, prompts, ops.convert_to_tensor(uniforms))
        return Hypotheses(*(ops.convert_to_numpy(part) for part in drawn))

    def _sample(self, features: Any, prompts: Tensor, uniforms: Tensor) -> Hypotheses:
        stepper = Stepper(self.network, features, prompts, self.samples)

        def write(written: Tensor, beam: Beam, cache: Any) -> Any:
            log_probabilities, beam, cache = stepper.advance(written, beam, cache)
            past = beam.hypotheses
            logits = self._penalised(log_probabilities, past.ids, written)
            tokens = self._draw(logits, ops.take(uniforms, written, axis=-1))
            chosen = ops.take_along_axis(log_probabilities, tokens[..., None], axis=-1)
            chosen = ops.reshape(chosen, (*beam.ended.shape, 1))
            now = ops.equal(ops.arange(self.steps), written) & ~beam.ended[..., None]
            hypotheses = past._replace(
                ids=ops.where(now, tokens[..., None], past.ids),
                log_probabilities=ops.where(now, chosen, past.log_probabilities),
                lengths=past.lengths + ops.cast(~beam.ended, "int32"),
            )
            ended = beam.ended | ops.equal(tokens, self.end_id)
            return (
                written + 1,
                beam._replace(hypotheses=hypotheses, tokens=tokens, ended=ended),
                cache,
            )

        _, beam, _ = ops.while_loop(
            lambda written, beam, _: (written < self.steps) & ~ops.all(beam.ended),
            write,
            (ops.array(0, "int32"), *stepper.start(self.steps)),
        )
        return beam.hypotheses._replace(scores=ops.sum(beam.hypotheses.log_probabilities, axis=-1))

    def _penalised(self, log_probabilities: Tensor, ids: Tensor, written: Tensor) -> Tensor:
        vocabulary_size = log_probabilities.shape[-1]
        if self.trigram_penalty:
            repeats = trigram_counts(ids, written, vocabulary_size)
            log_probabilities -= self.trigram_penalty * repeats
        is_forbidden = np.isin(np.arange(vocabulary_size), self.forbidden)
        return ops.where(is_forbidden, FORBIDDEN, log_probabilities / self.temperature)

    def _draw(self, logits: Tensor, uniforms: Tensor) -> Tensor:
        """By inverse transform: the first token whose cumulative probability passes the uniform."""
        *shape, vocabulary_size = logits.shape
        logits, tokens = ops.reshape(logits, (-1, vocabulary_size)), None
        if self.top_k is not None and self.top_k < vocabulary_size:
            logits, tokens = ops.top_k(logits, self.top_k)  # XLA's quick top-k takes only a matrix.
        cumulative = ops.cumsum(ops.softmax(logits), axis=-1)
        passed = cumulative > ops.reshape(uniforms, (-1, 1)) * cumulative[:, -1:]
        places = ops.argmax(ops.cast(passed, "int32"), axis=-1)
        drawn = places if tokens is None else ops.take_along_axis(tokens, places[:, None], axis=-1)
        return ops.reshape(ops.cast(drawn, "int32"), shape)
