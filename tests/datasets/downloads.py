"""Imitations of the downloads that users unpack.

python -m tests.datasets.downloads PLAIN_FOLDER NEW_FOLDER [YEAR]
"""

import csv
import shutil
import sys
from pathlib import Path

from submission_kit.datasets.opening import open_dataset


def unpack(folder, files):
    """Write `files`, a mapping of paths to text."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())
    return folder


def lay_out_as_download(source, folder, year=2026, *, synthetic=False):
    """Copy a plain data set into `folder` as ImageCLEF's download has been since 2026.

    With `synthetic` it becomes the download's synthetic part, whose ids are the real part's.
    Returns the new id of each study.
    """
    dataset, ending = open_dataset(source), "_synth" if synthetic else ""
    sets = {"train": dataset.train, "valid": dataset.val, "test": dataset.test}
    ids = {
        study.id: f"ImageCLEFmedical_Caption_{year}_{split}_{number}"
        for split, studies in sets.items()
        for number, study in enumerate(studies)
    }

    def write(name, studies, table=None, heading=None, text_of=None):
        images = Path(folder, name + ending, "images")
        images.mkdir(parents=True)
        for study in studies:
            shutil.copy(study.images[0], images / f"{ids[study.id]}{study.images[0].suffix}")
        if table:
            with (images.parent / table).open("w", encoding="utf-8", newline="") as file:
                rows = [(ids[study.id], text_of(study)) for study in studies]
                csv.writer(file, lineterminator="\n").writerows([("ID", heading), *rows])

    labelled = dataset.train + dataset.val
    write("dev_caption", labelled, "captions.csv", "Caption", lambda study: study.caption)
    if tagged := [study for study in labelled if study.concepts is not None]:
        write("dev_concept", tagged, "concepts.csv", "CUIs", lambda study: ";".join(study.concepts))
    write("test", dataset.test)
    return ids


if __name__ == "__main__":
    lay_out_as_download(*sys.argv[1:])
