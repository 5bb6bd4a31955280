"""Any data set as COCO caption annotations, which most captioning code reads."""

import json
import os
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import atomic_path
from submission_kit.datasets.dataset import Dataset


def export_coco(dataset: Dataset, folder: Path) -> list[Path]:
    """A study is one COCO image. `study_id` keeps its id, and `views` lists all its files."""
    sets = {"train": dataset.train, "val": dataset.val, "test": dataset.test}
    files = {folder / f"captions_{split}.json": part for split, part in sets.items() if part}
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists already. Export to a new folder.")
    # COCO's tools want whole numbers as ids.
    numbers = {study.id: number for number, study in enumerate(dataset.studies, start=1)}
    for path, studies in files.items():
        images, annotations = [], []
        for study in studies:
            number = numbers[study.id]
            views = [Path(os.path.relpath(view, dataset.root)).as_posix() for view in study.images]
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
