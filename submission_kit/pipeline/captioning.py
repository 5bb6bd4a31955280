"""Captioning new images with a finished run."""

from collections.abc import Sequence
from pathlib import Path

from evaluator.errors import InputError
from evaluator.results.record import Record, read_result
from submission_kit.captioners.base import Context, Limits, Prediction
from submission_kit.datasets.inventory import take_inventory
from submission_kit.definitions.catalogue import Definition
from submission_kit.definitions.graph import Node, checked_settings
from submission_kit.pipeline.fitting import build_captioners
from submission_kit.store.weights import Source, Weights, resolve
from submission_kit.vision.feature_bank import FeatureBank

StrPath = str | Path


def caption(folder: StrPath, studies: Sequence[StrPath | Sequence[StrPath]]) -> list[Prediction]:
    """Caption each study as the run in `folder` captioned its test set.

    A study is the path of an image, or a sequence of paths for several views.
    """
    record = read_result(folder).record
    views = [
        (Path(study),) if isinstance(study, StrPath) else tuple(map(Path, study))
        for study in studies
    ]
    images = [image for study in views for image in study]
    inventory = take_inventory(images)
    inventory.require_all()
    if not images:
        return []

    nodes = {
        name: Node(
            name,
            Definition(),
            step.method,
            checked_settings(name, step.method, step.settings),
            step.parents,
        )
        for name, step in record.definition.items()
    }
    specs = [spec for node in nodes.values() for spec in node.settings.features()]
    weights = (
        {} if record.trial else {spec.source: _as_before(spec.source, record) for spec in specs}
    )
    bank = FeatureBank(inventory.digests, None if record.trial else weights, record.precision)
    bank.prepare(specs, images)
    context = Context(
        bank=bank,
        weights=weights,
        seed=record.seed,
        precision=record.precision,
        trial=record.trial,
        metric=record.metric,
        text=record.text,
        limits=Limits(1, 2, True) if record.trial else Limits(),
    )
    captioners = build_captioners(nodes, context, Path(folder) / "model")
    return captioners[record.run].predict(views, final=True)


def _as_before(source: Source, record: Record) -> Weights:
    weights = resolve(source)
    if weights.digest not in record.weights.values():
        raise InputError(
            f"{weights.path} has changed since {record.label} was run. "
            "Put the old file back, or run it again."
        )
    return weights
