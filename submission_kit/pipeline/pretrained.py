"""Finding a run's pretrained files, before any work starts."""

from dataclasses import replace

from evaluator.errors import InputError
from evaluator.results.record import Record
from submission_kit.definitions.graph import Graph, Node
from submission_kit.store.weights import Source, UnreachableWeights, Weights, resolve


def with_weights(graph: Graph, skip: bool) -> tuple[Graph, dict[Source, Weights]]:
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
    skipped = [name for name in graph.nodes if name not in kept]
    changes = (*graph.changes, f"without {', '.join(skipped)}") if skipped else graph.changes
    used = {source: weights[source] for node in kept.values() for source in node.settings.sources()}
    return replace(graph, nodes=kept, changes=changes), used


def as_recorded(source: Source, record: Record) -> Weights:
    """The file that a finished run used."""
    weights = resolve(source)
    if weights.digest not in record.weights.values():
        raise InputError(
            f"{weights.path} has changed since {record.label} was run. "
            "Put the old file back, or run it again."
        )
    return weights
