"""Any data set as COCO caption annotations, which most captioning code reads."""

import json
import os
from itertools import count
from pathlib import Path

from evaluator.collector import collector_paused
from evaluator.errors import InputError
from evaluator.files import atomic_path
from submission_kit.datasets.dataset import Dataset


@collector_paused()
def export_coco(dataset: Dataset, folder: Path) -> list[Path]:
    """Write a file for each set. A study is one COCO image, with its `study_id` and `views`."""
    sets = {"train": dataset.train, "val": dataset.val, "test": dataset.test}
    files = {folder / f"captions_{split}.json": part for split, part in sets.items() if part}
    # Another data set's file of any set would pass for a part of this one.
    for path in (folder / f"captions_{split}.json" for split in sets):
        if os.path.lexists(path):
            raise InputError(f"{path} exists already. Export to a new folder.")
    numbers = count(1)  # COCO's tools want whole numbers as ids.
    inside = f"{dataset.root}{os.sep}"
    for path, studies in files.items():
        images, annotations = [], []
        for study in studies:
            number = next(numbers)
            views = [_relative(str(view), inside) for view in study.images]
            images.append(
                {"id": number, "file_name": views[0], "study_id": study.id, "views": views}
            )
            if study.caption is not None:
                annotations.append({"id": number, "image_id": number, "caption": study.caption})
        content = {
            "info": {"description": dataset.name},
            "licenses": [],
            "type": "captions",
            "images": images,
            "annotations": annotations,
        }
        with atomic_path(path) as temporary:
            temporary.write_text(json.dumps(content), "utf-8")
    return list(files)


def _relative(path: str, folder: str) -> str:
    tail = path[len(folder) :] if path.startswith(folder) else os.path.relpath(path, folder)
    return tail.replace(os.sep, "/")
