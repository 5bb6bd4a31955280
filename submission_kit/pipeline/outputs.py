"""The files of a run folder that `compare` and `report` read, so that they need no data set."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from evaluator.errors import first_few
from evaluator.files import atomic_path
from evaluator.formats.caption_files import write_captions
from evaluator.results.folder import RunFiles
from evaluator.results.record import Result
from evaluator.user_code import source_file, source_of
from submission_kit.captioners.base import Prediction
from submission_kit.datasets.opening import DEMOS, open_dataset
from submission_kit.datasets.splits import case_groups
from submission_kit.pipeline.plan import Plan
from submission_kit.store.cache import cache_root


def write_predictions(
    files: RunFiles, plan: Plan, predictions: Mapping[str, Sequence[Prediction]], constant: str
) -> None:
    for split, studies in plan.partition.held_out().items():
        made = dict(zip((study.id for study in studies), predictions[split], strict=True))
        write_captions(files.predictions(split), {name: one.text for name, one in made.items()})
        write_captions(files.constant(split), dict.fromkeys(made, constant))
        write_json(files.details(split), made)


def write_references(files: RunFiles, plan: Plan) -> list[str]:
    """Write what the run knows of its data set, and return a note for a set that is not scored."""
    parts, task, notes = plan.partition, plan.task, []
    for split, studies in {"train": parts.train, **parts.held_out()}.items():
        if references := task.references(studies):
            write_captions(files.references(split), references)
            if manual := task.manual_references(studies):
                write_captions(files.manual_references(split), manual)
        elif any(map(task.label, studies)):
            lacking = [study.id for study in studies if task.label(study) is None]
            notes.append(
                f"{split} is not scored, as some of it has no label: {first_few(lacking)}."
            )
    root = f"{plan.dataset.root}{os.sep}"
    images = {s.id: [str(i).removeprefix(root) for i in s.images] for s in plan.dataset.studies}
    write_json(files.images, images)
    held_out = [study for studies in parts.held_out().values() for study in studies if study.case]
    if held_out:  # Numbered, since a case's name may be a patient's.
        numbers = map(str, case_groups(held_out))
        write_json(files.cases, dict(zip((study.id for study in held_out), numbers, strict=True)))
    if names := plan.dataset.concept_names:
        write_json(files.concept_names, names)
    return notes


def write_code(files: RunFiles, plan: Plan) -> None:
    """Keep each user's method as it was run."""
    for name, node in plan.graph.nodes.items():
        if source_file(node.method):
            files.code(name).parent.mkdir(exist_ok=True)
            files.code(name).write_bytes(source_of(node.kind))


def write_json(path: Path, value: object) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(msgspec.json.encode(value))


def data_location(plan: Plan, folder: Path) -> str:
    """The data set's folder as a record names it: by no more of its path than is needed."""
    dataset = plan.dataset
    if dataset.name in DEMOS and dataset.root.is_relative_to(cache_root().resolve()):
        return dataset.name
    return Path(os.path.relpath(dataset.root, folder.resolve())).as_posix()


def concept_names(result: Result) -> dict[str, str]:
    path = result.files.concept_names
    return msgspec.json.decode(path.read_bytes(), type=dict[str, str]) if path.exists() else {}


def images_of(result: Result, data: Path | None = None) -> dict[str, list[Path]]:
    """Each id's image files. `data` is the data set's folder, if it or the run has moved."""
    location = result.record.dataset.root
    root = open_dataset(location).root if location in DEMOS else result.folder.resolve() / location
    stored = msgspec.json.decode(result.files.images.read_bytes(), type=dict[str, list[str]])
    # Format 1 stored absolute paths.
    return {
        name: [(data or root) / view.removeprefix(f"{location}{os.sep}") for view in views]
        for name, views in stored.items()
    }
