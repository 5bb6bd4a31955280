"""Everything that can be checked and decided before any long work."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from evaluator.errors import first_few
from submission_kit.datasets.dataset import Dataset, Study, collector_paused
from submission_kit.datasets.inventory import Inventory, take_inventory
from submission_kit.datasets.splits import Partition, SplitMode, partition, usual_split
from submission_kit.datasets.tasks import TASKS, Task, require_concepts
from submission_kit.definitions.graph import Graph, Node, resolve_graph
from submission_kit.extras import require_extra
from submission_kit.pipeline.options import Options
from submission_kit.pipeline.pretrained import with_weights
from submission_kit.pipeline.trial import toy_partition
from submission_kit.precision import require_precision
from submission_kit.store import keys
from submission_kit.store.weights import Source, Weights

LONGEST_SUFFIX = 60
# Beyond both of these, unreadable images mean a broken download or a missing decoder.
MOST_UNREADABLE, LARGEST_UNREADABLE_SHARE = 5, 0.05


@dataclass(frozen=True)
class Plan:
    """A run that is ready to start.

    Attributes:
        digests: The content digest of each readable image.
        unreadable: The studies with an image that cannot be read, each with the cause.
    """

    graph: Graph
    dataset: Dataset
    options: Options
    digests: Mapping[Path, str]
    unreadable: Mapping[str, str]
    weights: Mapping[Source, Weights]
    fingerprint: str

    @property
    def task(self) -> Task:
        return TASKS[self.graph.root.task](self.dataset.edition)

    @property
    def split(self) -> SplitMode:
        return self.options.split or self._own_split

    @cached_property
    def partition(self) -> Partition:
        with collector_paused():
            parts = partition(self.dataset, self.split, self.options.dealing_seed, self.digests)
        return toy_partition(parts) if self.options.trial else parts

    @property
    def variations(self) -> list[str]:
        """The ways in which this is not the plain run of its name."""
        options, plain = self.options, Options()
        chosen = {
            f"split {self.split}": self.split != self._own_split,
            f"seed {options.seed}": options.seed != plain.seed,
            f"split seed {options.dealing_seed}": options.dealing_seed != options.seed,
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
        versions = [node.kind.code_version() for node in self.graph.nodes.values()]
        return keys.run_key(self.request, versions)

    def request_of(self, nodes: Iterable[Node]) -> str:
        """The key of asking for `nodes` with this plan's data, weights and options."""
        options, dataset = self.options, self.dataset
        return keys.request_key(
            [keys.Step(n.name, f"{n.task} {n.method_name}", n.settings.changed()) for n in nodes],
            [file.digest for file in self.weights.values()],
            self.fingerprint,
            {
                "scoring": (dataset.metric, dataset.edition),
                "split": (self.split, options.dealing_seed),
                "fitting": (options.seed, options.precision, options.trial),
            },
        )

    @property
    def _own_split(self) -> SplitMode:
        return self.graph.root.definition.split or usual_split(self.dataset)


def make_plan(run: str | Path, dataset: Dataset, options: Options) -> Plan:
    return Planner(dataset).plan(run, options)


class Planner:
    """Plans runs on one data set, whose images it examines only once."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @collector_paused()
    def plan(self, run: str | Path, options: Options) -> Plan:
        require_precision(options.precision)
        if options.precision == "int8":
            require_extra("int8", "--precision int8")
        graph = resolve_graph(run, options.overrides)
        nodes = graph.nodes.values()
        if any(node.task == "concepts" or node.settings.needs_concepts() for node in nodes):
            require_concepts(self.dataset, graph.root.name)
        dataset = TASKS[graph.root.task](self.dataset.edition).prepared(self.dataset)

        inventory, unreadable = self._inventory, self._unreadable
        if any(node.settings.sees_images() for node in nodes):
            # A few unreadable images are worked around. Missing ones point to a wrong folder.
            (inventory if self._is_broken else replace(inventory, unreadable={})).require_all()
        if unreadable:
            dataset = _without_unreadable(dataset, unreadable)

        weights: dict[Source, Weights] = {}
        if not options.trial:
            graph, weights = with_weights(graph, options.skip_unreachable)
        return Plan(
            graph, dataset, options, inventory.digests, unreadable, weights, self._fingerprint
        )

    @cached_property
    def _inventory(self) -> Inventory:
        images = (image for study in self.dataset.studies for image in study.images)
        return take_inventory(images, self.dataset.root)

    @property
    def _is_broken(self) -> bool:
        count, readable = len(self._inventory.unreadable), len(self._inventory.digests)
        return count > max(MOST_UNREADABLE, LARGEST_UNREADABLE_SHARE * (count + readable))

    @cached_property
    def _unreadable(self) -> dict[str, str]:
        """Alike for runs that see images and runs that do not, so that they can be compared."""
        causes = self._inventory.unreadable
        studies = self.dataset.studies if causes and not self._is_broken else ()
        return {s.id: causes[image] for s in studies for image in s.images if image in causes}

    @cached_property
    def _fingerprint(self) -> str:
        dataset, digests = self.dataset, self._inventory.digests
        return keys.fingerprint(
            [(study.id, study.case, content_of(study, digests)) for study in studies]
            for studies in (dataset.train, dataset.val, dataset.test)
        )


def content_of(study: Study, digests: Mapping[Path, str]) -> object:
    """What a model can learn from a study."""
    return [digests.get(image) for image in study.images], study.caption, study.concepts


def _without_unreadable(dataset: Dataset, unreadable: Mapping[str, str]) -> Dataset:
    """Test studies stay, as the upload must have them all."""
    notes = list(dataset.notes)
    if labelled := [study.id for study in dataset.train + dataset.val if study.id in unreadable]:
        notes.append(f"Left out as unreadable ({len(labelled):,}): {first_few(labelled)}.")
    if test := [study.id for study in dataset.test if study.id in unreadable]:
        notes.append(
            f"Unreadable test images, given the constant prediction ({len(test):,}): "
            f"{first_few(test, 20)}."
        )
    train, val = (
        tuple(study for study in studies if study.id not in unreadable)
        for studies in (dataset.train, dataset.val)
    )
    return replace(dataset, train=train, val=val, notes=tuple(notes))
