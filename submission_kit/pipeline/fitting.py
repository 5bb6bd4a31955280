"""Building a run's captioners, parents first, and fitting those that the cache does not hold."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from evaluator import __version__
from submission_kit.captioners import captioner_type
from submission_kit.captioners.base import Captioner, Context, Labelled
from submission_kit.datasets.dataset import Study
from submission_kit.definitions.graph import Node
from submission_kit.pipeline.planning import content_of
from submission_kit.store.cache import content_key, section
from submission_kit.store.folders import copy_contents, ensure_entry, is_intact


def build_captioners(
    nodes: Mapping[str, Node], context: Context, folder: Path
) -> dict[str, Captioner]:
    captioners: dict[str, Captioner] = {}
    for name, node in nodes.items():
        parents = {spelling: captioners[parent] for spelling, parent in node.parents.items()}
        kind = captioner_type(node.method)
        captioners[name] = kind(node.settings, context, folder / name, parents)
    return captioners


def fit_captioners(
    nodes: Mapping[str, Node], captioners: Mapping[str, Captioner], data: Labelled, context: Context
) -> dict[str, float]:
    """Return the seconds that each took."""

    def content(studies: Sequence[Study]) -> list[object]:
        return [content_of(study, context.bank.digests) for study in studies]

    circumstances = content_key(
        [content(studies) for studies in (data.train, data.dev, data.val)],
        (__version__, context.seed, context.precision, context.metric, context.text),
    )
    keys: dict[str, str] = {}
    seconds = {}
    for name, node in nodes.items():
        started, captioner = time.perf_counter(), captioners[name]
        captioner.folder.mkdir(parents=True, exist_ok=True)
        if context.trial:
            captioner.fit(data)
        else:
            keys[name] = content_key(
                (circumstances, node.method, node.settings),
                [context.weights[source].digest for source in node.settings.sources()],
                [keys[parent] for parent in node.parents.values()],
            )
            _fit_once(captioner, data, section("models") / f"{node.method}-{keys[name]}")
        seconds[f"fit {name}"] = time.perf_counter() - started
    return seconds


def _fit_once(captioner: Captioner, data: Labelled, entry: Path) -> None:
    if captioner.cached and is_intact(entry):
        copy_contents(entry, captioner.folder)
        return
    captioner.fit(data)
    if captioner.cached:
        ensure_entry(entry, partial(copy_contents, captioner.folder))
