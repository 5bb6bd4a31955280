"""What makes a run a trial: a few studies, toy encoders, toy sizes and two steps.

All of it is put in here. No method knows whether it runs in a trial.
"""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from submission_kit.captioners.base import Context, Limits
from submission_kit.datasets.splits import Partition
from submission_kit.definitions.graph import Node
from submission_kit.pipeline.model_cache import fit_uncached
from submission_kit.vision.toy import ToyFeatureBank

STUDIES = 6


def toy_partition(parts: Partition) -> Partition:
    held_out = {split: studies[:STUDIES] for split, studies in parts.held_out().items()}
    return replace(parts, train=parts.train[: 4 * STUDIES], **held_out)  # type: ignore[arg-type]


def toy_context(context: Context) -> Context:
    real = context.bank
    bank = ToyFeatureBank(real.digests, real.precision, real.workers)
    return replace(
        context,
        bank=bank,
        limits=Limits(epochs=1, steps_per_epoch=2, eager=True),
        fit=fit_uncached,
    )


def toy_nodes(nodes: Mapping[str, Node]) -> dict[str, Node]:
    return {
        name: replace(
            node, settings=msgspec.structs.replace(node.settings, **node.settings.toy_sizes)
        )
        for name, node in nodes.items()
    }
