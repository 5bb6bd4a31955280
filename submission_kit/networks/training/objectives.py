"""The two ways in which a `CaptionGenerator` learns from studies: by likelihood, and by reward."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from keras import ops, tree

from submission_kit.datasets.dataset import Views
from submission_kit.networks.generation import CaptionGenerator, Decoding
from submission_kit.networks.layers import Tensor
from submission_kit.networks.models.from_pixels import FromPixels
from submission_kit.networks.tokenizers import text_of
from submission_kit.networks.training.loop import Objective
from submission_kit.networks.training.reward import CiderReward
from submission_kit.networks.training.step import Batch, Mode


def cross_entropy(
    generator: CaptionGenerator,
    studies: Sequence[Views],
    captions: Sequence[list[int]],
    bucketed: bool,
) -> Objective:
    """Teacher forcing. `bucketed` batches hold captions of like length, and so little padding."""

    def load(rows: np.ndarray, random: np.random.Generator) -> Batch:
        inputs = generator.load_images([studies[row] for row in rows], random)
        return {"features": inputs, **generator.token_batch([captions[row] for row in rows])}

    lengths = np.array([generator.padded_length(len(ids)) for ids in captions])
    buckets = lengths if bucketed else None
    return Objective(generator.network.cross_entropy, load, buckets, mode=_mode(generator))


def self_critical(
    generator: CaptionGenerator,
    studies: Sequence[Views],
    references: Sequence[str],
    decoding: Decoding,
) -> Objective:
    """Favour the beams whose CIDEr-D is above the mean of their study's (Cornia et al. 2020).

    The beams are found with dropout on and then scored in one pass, under a new draw of it.
    """
    network, tokenizer, width = generator.network, generator.tokenizer, decoding.width
    decoding, reward = replace(decoding, keep=width, training=True), CiderReward(references)

    def load(rows: np.ndarray, random: np.random.Generator) -> Batch:
        inputs = generator.load_images([studies[row] for row in rows], random)
        found = generator.search(inputs, len(rows), decoding)
        texts = [[text_of(tokenizer, ids) for ids in beams] for beams in found.ids]
        beams = zip(found.ids.reshape(-1, generator.steps), found.lengths.ravel(), strict=True)
        tokens = generator.token_batch([[tokenizer.start_id, *ids[:end]] for ids, end in beams])
        batch = {key: value.reshape(len(rows), width, -1) for key, value in tokens.items()}
        return batch | {"features": inputs, "advantages": reward.advantages(texts, rows.tolist())}

    def loss(batch: Batch) -> tuple[Tensor, Tensor]:
        context = tree.map_structure(
            lambda part: ops.repeat(part, width, axis=0), network.encode(batch["features"], True)
        )
        tokens = ops.reshape(batch["tokens"], (-1, batch["tokens"].shape[-1]))
        mask = ops.cast(batch["mask"][..., 1:], "float32")
        by_token = network.negative_log_likelihood(context, tokens, True)
        by_beam = ops.sum(ops.reshape(by_token, ops.shape(mask)) * mask, axis=-1)
        losses = batch["advantages"] * by_beam / generator.steps
        return ops.sum(losses, axis=1), ops.sum(ops.ones_like(losses), axis=1)

    return Objective(loss, load, prefetch=False, mode=_mode(generator))


def _mode(generator: CaptionGenerator) -> Mode:
    return "graph" if isinstance(generator.network, FromPixels) else "fused"
