"""Building a run's captioners, parents first, and fitting them."""

import time
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from evaluator import __version__
from submission_kit.captioners import captioner_type
from submission_kit.captioners.base import Captioner, Context, Labelled
from submission_kit.datasets.splits import Partition
from submission_kit.definitions.graph import Node
from submission_kit.pipeline.planning import content_of
from submission_kit.store.cache import content_key


def build_captioners(
    nodes: Mapping[str, Node], context: Context, folder: Path
) -> dict[str, Captioner]:
    captioners: dict[str, Captioner] = {}
    for name, node in nodes.items():
        parents = {spelling: captioners[parent] for spelling, parent in node.parents.items()}
        kind = captioner_type(node.method)
        settings = (
            replace(node.settings, **node.settings.toy_sizes) if context.trial else node.settings
        )
        captioners[name] = kind(settings, context, folder / name, parents)
    return captioners


def labelled(parts: Partition, context: Context) -> Labelled:
    """What captioners may learn from. The test studies are no part of it."""
    sets = (parts.train, parts.dev, parts.val)
    key = content_key(
        [[content_of(study, context.bank.digests) for study in studies] for studies in sets],
        (__version__, context.seed, context.precision, context.metric, context.text),
    )
    return Labelled(*sets, key)


def fit_captioners(captioners: Mapping[str, Captioner], data: Labelled) -> dict[str, float]:
    """Return the seconds that each took."""
    seconds = {}
    for name, captioner in captioners.items():
        started = time.perf_counter()
        captioner.fit_once(data)
        seconds[f"fit {name}"] = time.perf_counter() - started
    return seconds
