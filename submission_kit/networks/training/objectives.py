"""The two ways in which a `CaptionGenerator` learns from studies: by likelihood, and by reward."""

from collections.abc import Sequence

import numpy as np
from keras import ops, tree

from evaluator.metrics.cider import cider_d
from submission_kit.datasets.dataset import Views
from submission_kit.networks.generation import CaptionGenerator
from submission_kit.networks.layers import Tensor
from submission_kit.networks.models.from_pixels import FromPixels
from submission_kit.networks.tokenizers import text_of
from submission_kit.networks.training.loop import Task
from submission_kit.networks.training.step import Batch, Mode


def cross_entropy(
    writer: CaptionGenerator,
    studies: Sequence[Views],
    captions: Sequence[list[int]],
    bucketed: bool,
) -> Task:
    """`bucketed` batches hold captions of like length, and so little padding."""

    def load(rows: np.ndarray, generator: np.random.Generator) -> Batch:
        seen = writer.look([studies[row] for row in rows], generator)
        return {"features": seen, **writer.token_batch([captions[row] for row in rows])}

    buckets = np.array([writer.padded_length(len(ids)) for ids in captions]) if bucketed else None
    return Task(writer.network.cross_entropy, load, buckets, mode=_mode(writer))


def self_critical(
    writer: CaptionGenerator, studies: Sequence[Views], references: Sequence[str]
) -> Task:
    """Favour the beams whose CIDEr-D is above the mean of their study's (Cornia et al. 2020).

    The beams are found with dropout on and then scored in one pass, under a new draw of it.
    """
    network, tokenizer, width = writer.network, writer.tokenizer, writer.width
    search = writer.searcher(keep=width, training=True)

    def load(rows: np.ndarray, generator: np.random.Generator) -> Batch:
        seen = writer.look([studies[row] for row in rows], generator)
        found = search(seen)
        texts = [[text_of(tokenizer, ids) for ids in beams] for beams in found.ids]
        beams = zip(found.ids.reshape(-1, writer.steps), found.lengths.ravel(), strict=True)
        tokens = writer.token_batch([[tokenizer.start_id, *ids[:length]] for ids, length in beams])
        batch = {key: value.reshape(len(rows), width, -1) for key, value in tokens.items()}
        return batch | {"features": seen, "advantages": advantages(texts, rows, references)}

    def objective(batch: Batch) -> tuple[Tensor, Tensor]:
        context = tree.map_structure(
            lambda part: ops.repeat(part, width, axis=0), network.encode(batch["features"], True)
        )
        tokens = ops.reshape(batch["tokens"], (-1, batch["tokens"].shape[-1]))
        written = ops.cast(batch["mask"][..., 1:], "float32")
        surprise = ops.reshape(network.surprise(context, tokens, True), ops.shape(written))
        losses = batch["advantages"] * ops.sum(surprise * written, axis=-1) / writer.steps
        return ops.sum(losses, axis=1), ops.sum(ops.ones_like(losses), axis=1)

    return Task(objective, load, load_ahead=False, mode=_mode(writer))


def _mode(writer: CaptionGenerator) -> Mode:
    return "graph" if isinstance(writer.network, FromPixels) else "fused"


def advantages(
    beams: Sequence[Sequence[str]], rows: np.ndarray, references: Sequence[str]
) -> np.ndarray:
    """Each beam's reward less its study's mean. Rarity is judged on all of `references`."""
    rewards = []
    for texts in zip(*beams, strict=True):
        # Backwards, so that a repeat that only fills the batch gives way to the real row.
        written = dict(zip(rows[::-1].tolist(), texts[::-1], strict=True))
        candidates = [written.get(row, "") for row in range(len(references))]
        rewards.append(cider_d(candidates, references).per_image[rows])
    return (np.array(rewards) - np.mean(rewards, axis=0)).T.astype(np.float32)
