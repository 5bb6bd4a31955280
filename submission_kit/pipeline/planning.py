"""Everything that can be checked and decided before any long work."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evaluator.errors import InputError
from submission_kit.captioners import captioner_type
from submission_kit.datasets.dataset import Dataset, SplitMode, Study, collector_paused
from submission_kit.datasets.inventory import take_inventory
from submission_kit.datasets.splits import Partition, partition
from submission_kit.datasets.tasks import for_concepts, require_captions, require_concepts
from submission_kit.definitions.graph import Graph, Node, resolve_graph
from submission_kit.extras import require_extra
from submission_kit.precision import require_precision
from submission_kit.store.cache import content_key
from submission_kit.store.weights import Source, UnreachableWeights, Weights, resolve

DEFAULT_SEED = 0
TRIAL_STUDIES = 6
LONGEST_SUFFIX = 60


@dataclass(frozen=True)
class Options:
    overrides: Mapping[str, Any] = field(default_factory=dict)
    seed: int = DEFAULT_SEED
    split: SplitMode | None = None
    precision: str = "float32"
    skip_unreachable: bool = False
    trial: bool = False


@dataclass(frozen=True)
class Plan:
    """`variations` are the ways in which this is not the plain run of its name."""

    graph: Graph
    dataset: Dataset
    partition: Partition
    options: Options
    digests: Mapping[Path, str]
    weights: Mapping[Source, Weights]
    variations: tuple[str, ...]
    fingerprint: str
    key: str

    @property
    def label(self) -> str:
        name = self.graph.root.name
        return f"{name} ({'; '.join(self.variations)})" if self.variations else name

    @property
    def folder_name(self) -> str:
        suffix = "-".join(re.findall(r"[\w.]+", " ".join(self.variations)))[:LONGEST_SUFFIX]
        return f"{self.graph.root.name}-{suffix}" if suffix else self.graph.root.name


@collector_paused()
def make_plan(run: str, dataset: Dataset, options: Options) -> Plan:
    require_precision(options.precision)
    if options.precision == "int8":
        require_extra("int8", "--precision int8")
    graph = resolve_graph(run, options.overrides)
    if any(node.settings.needs_concepts() for node in graph.nodes.values()):
        require_concepts(dataset, graph.root.name)
    if captioner_type(graph.root.method).task == "concepts":
        dataset = for_concepts(dataset)
    else:
        require_captions(dataset)
    inventory = take_inventory(
        (image for study in dataset.studies for image in study.images), dataset.root
    )
    if any(node.settings.sees_images() for node in graph.nodes.values()):
        inventory.require_all()
    own_split = graph.root.definition.split or dataset.usual_split
    split = options.split or own_split
    parts = partition(dataset, split, options.seed, inventory.digests)

    weights: dict[Source, Weights] = {}
    skipped: list[str] = []
    if options.trial:
        parts = parts.shrunk(TRIAL_STUDIES)
    else:
        graph, weights, skipped = _with_weights(graph, options.skip_unreachable)

    variations = [
        *graph.changes,
        *([f"without {', '.join(skipped)}"] if skipped else []),
        *(f"own {file.path.name}" for file in weights.values() if file.substituted),
        *([f"split {split}"] if split != own_split else []),
        *([f"seed {options.seed}"] if options.seed != DEFAULT_SEED else []),
        *([options.precision] if options.precision != Options.precision else []),
        *(["trial"] if options.trial else []),
    ]
    fingerprint = content_key(
        [
            [(study.id, study.case, content_of(study, inventory.digests)) for study in studies]
            for studies in (dataset.train, dataset.val, dataset.test)
        ]
    )
    key = content_key(
        [(node.name, node.method, node.settings) for node in graph.nodes.values()],
        [file.digest for file in weights.values()],
        (fingerprint, dataset.metric, dataset.edition),
        (split, options.seed, options.precision, options.trial),
    )
    return Plan(
        graph,
        dataset,
        parts,
        options,
        inventory.digests,
        weights,
        tuple(variations),
        fingerprint,
        key,
    )


def content_of(study: Study, digests: Mapping[Path, str]) -> object:
    """What a model can learn from a study."""
    return [digests.get(image) for image in study.images], study.caption, study.concepts


def _with_weights(graph: Graph, skip: bool) -> tuple[Graph, dict[Source, Weights], list[str]]:
    """Resolve every file. With `skip`, drop the members whose files cannot be had."""
    weights: dict[Source, Weights] = {}
    causes: dict[str, str] = {}
    for node in graph.nodes.values():
        try:
            for source in node.settings.sources():
                weights[source] = weights.get(source) or resolve(source, retry=not skip)
        except UnreachableWeights as error:
            causes[node.name] = str(error)

    kept: dict[str, Node] = {}
    for node in graph.nodes.values():
        lost = [spelling for spelling, name in node.parents.items() if name not in kept]
        settings = node.settings.without(lost) if lost else node.settings
        if settings is not None and node.name not in causes:
            parents = {spelling: node.parents[spelling] for spelling in settings.parents()}
            kept[node.name] = replace(node, settings=settings, parents=parents)

    can_go_on = graph.root.name in kept
    if causes and not (skip and can_go_on):
        lines = [f"  {name}: {cause}" for name, cause in causes.items()]
        if can_go_on:
            lines.append(f"Or go on without {', '.join(causes)} by passing --skip-unreachable.")
        raise InputError("\n".join([f"{graph.root.name} lacks pretrained weights.", *lines]))
    used = {source: weights[source] for node in kept.values() for source in node.settings.sources()}
    return replace(graph, nodes=kept), used, [name for name in graph.nodes if name not in kept]
