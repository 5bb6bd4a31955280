"""R2Gen's `annotation.json`: the reports of IU X-Ray, in the split that most papers use."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import StrPath, read_json
from evaluator.formats.json_records import split_of


@dataclass(frozen=True, slots=True)
class Report:
    """One study. `image_path` lists its images, relative to the image folder."""

    id: str
    report: str
    image_path: tuple[str, ...]


def read_annotation(path: StrPath) -> dict[str, list[Report]]:
    """The reports of each split, in file order.

    The splits are `train`, `val` and `test` wherever a key or an entry's own `split` says so.
    Any other name is kept, for the caller to use or to report.
    """
    splits = read_json(Path(path))
    if not isinstance(splits, dict) or not all(isinstance(part, list) for part in splits.values()):
        raise InputError(
            f'{path} is not an R2Gen annotation file, which looks like {{"train": '
            '[{"id": ..., "report": ..., "image_path": [...]}], "val": [...], "test": [...]}.'
        )
    reports: dict[str, list[Report]] = {}
    for key, entries in splits.items():
        for number, entry in enumerate(entries, 1):
            report = _report(entry, f"{path}, {key} entry {number}")
            own = entry.get("split")
            split = split_of(key, own if isinstance(own, str) else None) or key
            reports.setdefault(split, []).append(report)
    return reports


def _report(entry: object, place: str) -> Report:
    match entry:
        case {"id": str() | int() as name, "report": str() as report, **rest}:
            images = rest.get("image_path", [])
            images = images if isinstance(images, list) else [images]
            if all(isinstance(image, str) for image in images):
                return Report(str(name), report, tuple(map(str, images)))
    raise InputError(f'{place}: expected "id" and "report" as text, and "image_path" as a list.')
