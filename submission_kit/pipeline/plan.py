"""Everything that can be checked and decided before any long work."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

from evaluator.collector import collector_paused
from evaluator.errors import InputError
from submission_kit.datasets.dataset import Dataset
from submission_kit.datasets.splits import Partition, SplitMode, partition, usual_split
from submission_kit.datasets.tasks import TASKS, Task, require_concepts
from submission_kit.definitions.graph import Graph, Node, resolve_graph
from submission_kit.extras import require_extra
from submission_kit.pipeline.data import Data, Identity
from submission_kit.pipeline.options import Options
from submission_kit.pipeline.pretrained import with_weights
from submission_kit.pipeline.trial import toy_partition
from submission_kit.precision import require_precision
from submission_kit.store import keys
from submission_kit.store.weights import Source, Weights

LONGEST_SUFFIX = 60


@dataclass(frozen=True)
class Plan:
    """A run on a data set. Its keys and its folder's name are known without opening the data."""

    graph: Graph
    data: Data
    identity: Identity
    options: Options
    weights: Mapping[Source, Weights]

    @property
    def task(self) -> Task:
        return TASKS[self.graph.root.task](self.identity.edition)

    @cached_property
    def dataset(self) -> Dataset:
        """The studies that this run can use. It raises an error if the data do not serve it."""
        nodes = self.graph.nodes.values()
        if any(node.task == "concepts" or node.settings.needs_concepts() for node in nodes):
            require_concepts(self.data.dataset, self.graph.root.name)
        dataset = self.task.prepared(self.data.readable())
        if any(node.settings.sees_images() for node in nodes):
            self.data.require_images()
        return dataset

    @property
    def digests(self) -> Mapping[Path, str]:
        """The content digest of each readable image."""
        return self.data.inventory.digests

    @property
    def split(self) -> SplitMode:
        return self.options.split or self._own_split

    @property
    def split_seed(self) -> int:
        chosen = self.options.split_seed
        return self._own_split_seed if chosen is None else chosen

    @cached_property
    def partition(self) -> Partition:
        with collector_paused():
            parts = partition(self.dataset, self.split, self.split_seed, self.digests)
        return toy_partition(parts) if self.options.trial else parts

    @property
    def variations(self) -> list[str]:
        """The ways in which this is not the plain run of its name."""
        options, plain = self.options, Options()
        chosen = {
            f"split {self.split}": self.split != self._own_split,
            f"seed {options.seed}": options.seed != plain.seed,
            f"split seed {self.split_seed}": self.split_seed != self._own_split_seed,
            options.precision: options.precision != plain.precision,
            "trial": options.trial,
        }
        own = [f"own {file.path.name}" for file in self.weights.values() if file.substituted]
        return [*self.graph.changes, *own, *(text for text, differs in chosen.items() if differs)]

    @property
    def label(self) -> str:
        name = self.graph.root.name
        return f"{name} ({'; '.join(self.variations)})" if self.variations else name

    @property
    def folder_name(self) -> str:
        suffix = "-".join(re.findall(r"[\w.]+", " ".join(self.variations)))
        if len(suffix) > LONGEST_SUFFIX:
            suffix = f"{suffix[:LONGEST_SUFFIX]}-{self.request[:8]}"
        return f"{self.graph.root.name}-{suffix}" if suffix else self.graph.root.name

    @cached_property
    def request(self) -> str:
        return self.request_of(self.graph.nodes.values())

    @cached_property
    def key(self) -> str:
        versions = [node.version for node in self.graph.nodes.values()]
        return keys.run_key(self.request, versions)

    def request_of(self, nodes: Iterable[Node]) -> str:
        """The key of asking for `nodes` with this plan's data, weights and options."""
        options, data = self.options, self.identity
        return keys.request_key(
            [keys.Step(n.name, f"{n.task} {n.method_name}", n.settings.changed()) for n in nodes],
            [file.digest for file in self.weights.values()],
            data.fingerprint,
            {
                "scoring": (data.metric, data.edition),
                "split": (self.split, self.split_seed),
                "fitting": (options.seed, options.precision, options.trial),
            },
        )

    @property
    def _own_split(self) -> SplitMode:
        return self.graph.root.definition.split or usual_split(self.identity.holds_reports)

    @property
    def _own_split_seed(self) -> int:
        declared = self.graph.root.definition.split_seed
        return self.options.seed if declared is None else declared


def make_plan(run: str | Path, data: Data, options: Options) -> Plan:
    require_precision(options.precision)
    if options.split not in (None, *get_args(SplitMode)):
        raise InputError(f"Unknown split {options.split!r}. Use {', '.join(get_args(SplitMode))}.")
    if options.precision == "int8":
        require_extra("int8", "--precision int8")
    graph = resolve_graph(run, options.overrides)
    identity = data.identity  # A mistake in the data is told before weights are downloaded.
    graph, weights = (graph, {}) if options.trial else with_weights(graph, options.skip_unreachable)
    return Plan(graph, data, identity, options, weights)
