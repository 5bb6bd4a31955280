"""Writing captions with KerasHub's samplers, greedily or at random."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops
from keras_hub.models import Gemma3CausalLM
from keras_hub.samplers import GreedySampler, Sampler, TopPSampler

from submission_kit.captioners.vlm.conversation import Conversation, with_spare_row
from submission_kit.captioners.vlm.settings import VLMSettings
from submission_kit.datasets.dataset import Views
from submission_kit.networks.batching import Mapper, in_batches
from submission_kit.networks.layers import Tensor
from submission_kit.networks.training.step import Batch

# Without a limit, the sampler sorts a quarter of a million tokens at every step.
MOST_TOKENS_SAMPLED_FROM = 64


class Writer:
    """Captions studies with whatever weights the network's adapter has at the time.

    KerasHub's `generate` encodes the images of all rows at once, and again for each sample. That
    takes gigabytes for each, so here every study's images are encoded once, and by themselves.
    """

    def __init__(
        self,
        network: Gemma3CausalLM,
        conversation: Conversation,
        settings: VLMSettings,
        eager: bool = False,
    ) -> None:
        self.network, self.conversation, self.settings = network, conversation, settings
        self.sampler = TopPSampler(
            settings.top_p, MOST_TOKENS_SAMPLED_FROM, seed=0, temperature=settings.temperature
        )

        def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
            return function if eager else tf.function(function, jit_compile=True, autograph=False)

        self._encode = compiled(lambda images: network.backbone.vision_encoder(images))
        self._greedy = compiled(partial(self._generate, GreedySampler()))
        self._sampled = compiled(partial(self._generate, self.sampler))

    def captions(
        self, studies: Sequence[Views], prefix: str = "", mapper: Mapper = map
    ) -> list[str]:
        """What follows `prefix` in each caption, when the likeliest token is always taken."""

        def work(batch: list[Views]) -> list[str]:
            return self._texts(self._greedy(self._inputs(batch, prefix)))

        return in_batches(work, studies, "Captioning", mapper, self.settings.caption_batch_size)

    def samples(self, study: Views, count: int, seed: Sequence[int]) -> list[str]:
        """Captions drawn at random. They depend on `seed`, and not on what was drawn before."""
        rows = {
            name: ops.concatenate([value] * count)
            for name, value in self._inputs([study], "").items()
        }
        self.sampler.seed_generator.state.assign([np.random.default_rng(seed).integers(2**31), 0])
        return self._texts(self._sampled(rows))

    def _inputs(self, studies: Sequence[Views], prefix: str) -> Batch:
        inputs = self.conversation.to_continue(studies, prefix, self.settings.max_tokens)
        encoded = [self._encode(images[None]) for images in inputs.pop("images")]
        return inputs | {"img_embeddings": ops.concatenate(encoded)}

    def _generate(self, sampler: Sampler, inputs: Batch) -> Tensor:
        """The last `max_tokens` of each row. All that comes before them is given."""
        wanted, inputs = inputs["token_ids"].shape[0], with_spare_row(inputs)
        backbone, (rows, length) = self.network.backbone, inputs["token_ids"].shape
        given = length - self.settings.max_tokens
        shape = (rows, length, backbone.num_key_value_heads, backbone.head_dim)
        empty = ops.zeros(shape, backbone.compute_dtype)
        *_, cache = self.network.call_with_cache(
            cache=((empty, empty),) * backbone.num_layers, cache_update_index=0, **inputs
        )

        def step(tokens: Tensor, cache: Any, index: Tensor) -> tuple[Tensor, Tensor, Any]:
            last = ops.slice(tokens, [0, index - 1], [rows, 1])
            logits, hidden, cache = self.network.call_with_cache(last, cache, index - 1)
            return logits[:, 0], hidden[:, 0], cache

        tokens = sampler(
            step,
            ops.convert_to_tensor(inputs["token_ids"]),
            cache,
            index=given,
            mask=inputs["padding_mask"],
            stop_token_ids=self.conversation.stop_ids,
        )
        return tokens[:wanted, given:]

    def _texts(self, tokens: Tensor) -> list[str]:
        return list(map(self.conversation.text, np.asarray(tokens).tolist()))
