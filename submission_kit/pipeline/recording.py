"""What a run was, gathered into its record. Its scores are added afterwards."""

import platform
from importlib.metadata import version
from pathlib import Path

import msgspec

from evaluator import __version__
from evaluator.results.record import DatasetRecord, Record, StepRecord
from submission_kit import hardware
from submission_kit.definitions.graph import Node
from submission_kit.definitions.paths import shortened
from submission_kit.pipeline.plan import Plan
from submission_kit.store.weights import Weights

LIBRARIES = ("tensorflow", "keras", "keras-hub", "openvino", "numpy", "pillow", "nltk")


def record_of(plan: Plan, data_location: str, engine: str) -> Record:
    dataset, parts, options = plan.dataset, plan.partition, plan.options
    sizes = {split: len(part) for split, part in {"train": parts.train, **parts.held_out()}.items()}
    return Record(
        run=plan.graph.root.name,
        label=plan.label,
        key=plan.key,
        request=plan.request,
        task=plan.task.name,
        trial=options.trial,
        readable=plan.graph.readable,
        seed=options.seed,
        split_seed=plan.split_seed,
        precision=options.precision,
        dataset=DatasetRecord(
            name=dataset.name,
            fingerprint=plan.identity.fingerprint,
            root=data_location,
            split=parts.description,
            sizes=sizes,
            published_as=dataset.published_as,
            edition=dataset.edition,
            notes=dataset.notes,
            files=tuple(dataset.describe_files()),
            unreadable=dict(plan.data.unreadable),
        ),
        metric=dataset.metric,
        text=dataset.text,
        outputs={},
        published=plan.graph.root.definition.published,
        definition={name: _step(node, plan) for name, node in plan.graph.nodes.items()},
        departures=[*plan.variations, *plan.graph.departures],
        notes=list(plan.graph.notes),
        upload=None,
        weights={_origin(file): file.digest for file in plan.weights.values()},
        engine=engine,
        hardware=hardware.describe(),
        versions={"submission-kit": __version__, "python": platform.python_version()}
        | {library: version(library) for library in LIBRARIES},
        timings={},
    )


def _step(node: Node, plan: Plan) -> StepRecord:
    """A path stays absolute only where `caption` will need the file."""
    sources = node.settings.sources_to_predict()
    needed = [plan.weights[source].path for source in sources if source in plan.weights]
    needed += map(Path, node.settings.user_metrics())

    def is_needed(path: Path) -> bool:
        return plan.options.trial or any(file.is_relative_to(path) for file in needed)

    settings = shortened(msgspec.to_builtins(node.settings), keep=is_needed)
    parents = {shortened(spelling): name for spelling, name in node.parents.items()}
    return StepRecord(node.method_name, settings, parents, node.task, node.version)


def _origin(file: Weights) -> str:
    """An address, or a local file's name. Two local files may have the same one."""
    origin = Path(file.origin)
    return f"{origin.name} ({file.digest[:8]})" if origin.is_absolute() else file.origin
