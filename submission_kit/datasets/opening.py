"""From what the user typed after `--data` to a data set."""

import os
from dataclasses import replace
from itertools import chain
from pathlib import Path

from evaluator.collector import collector_paused
from evaluator.errors import InputError
from submission_kit.datasets.choices import check_edition, choose_kinds
from submission_kit.datasets.dataset import Dataset, ImageKind
from submission_kit.datasets.file_names import DEV, role_of, split_of
from submission_kit.datasets.imageclef import read_imageclef
from submission_kit.datasets.iu_xray import (
    describes_its_folder,
    find_reports,
    read_iu_xray,
    root_of,
)
from submission_kit.datasets.layout import LAYOUT_FILE
from submission_kit.datasets.listing import Listing, list_folder
from submission_kit.store.cache import content_key, file_digest, section
from submission_kit.store.file_memo import file_stamp
from submission_kit.store.folders import ensure_entry

DEMOS = ("demo", "demo-two-view")
SYNTHETIC = "The demo is synthetic: its scores say nothing about real images."


@collector_paused()
def open_dataset(
    source: str | Path,
    *,
    train_on: ImageKind | None = None,
    test_on: ImageKind | None = None,
    edition: int | None = None,
) -> Dataset:
    """Open a folder, an IU X-Ray file of reports, `demo` or `demo-two-view`.

    `train_on` and `test_on` choose among a download's real and synthetic sets.
    `edition` is the ImageCLEF year, for a download whose ids do not give it.
    """
    check_edition(edition, "--edition")
    if isinstance(source, str) and source in DEMOS:
        demo = open_dataset(
            _demo_folder(source), train_on=train_on, test_on=test_on, edition=edition
        )
        return replace(demo, name=source, notes=(SYNTHETIC,), files={}, ignored={}, test_order=None)
    path = _existing(source)
    reports = [] if (path / LAYOUT_FILE).exists() else find_reports(path)
    if path.is_dir():
        listing = list_folder(path)
        if not reports or _has_tables_instead(listing, reports[0]):
            return read_imageclef(listing, train_on, test_on, edition)
    elif not reports:
        raise InputError(f"{source} is a file. Give the data set's folder, with archives unpacked.")
    choose_kinds(train_on, ["real"], "--train-on", path)
    choose_kinds(test_on, ["real"], "--test-on", path)
    return replace(read_iu_xray(reports[0]), edition=edition)


@collector_paused()
def folder_stamp(source: str | Path) -> str:
    """A key that changes whenever a file in the data set's folder does, outside runs' folders.

    It reads no file, and so takes a fraction of the time that opening a large data set does.
    """
    path = (
        _demo_folder(source) if isinstance(source, str) and source in DEMOS else _existing(source)
    )
    paths = list_folder(path if path.is_dir() else root_of(path)).file_paths()
    return content_key(ascii(path), os.fsencode("\0".join(paths)), list(map(file_stamp, paths)))


def stamp_covers(dataset: Dataset) -> bool:
    """Whether `folder_stamp` sees all that `dataset` was read from, which may lie elsewhere."""
    tables = (dataset.root / path for path in dataset.files.values())
    images = (image for study in dataset.studies for image in study.images)
    read = chain((table for table in tables if not table.is_dir()), images)
    return set(list_folder(dataset.root).file_paths()).issuperset(map(str, read))


def _existing(source: str | Path) -> Path:
    path = Path(source).expanduser().resolve()
    if not path.exists():
        raise InputError(
            f"{source}: no such folder. Give the folder that you unpacked the data set in, "
            f"or one of: {', '.join(DEMOS)}."
        )
    return path


def _has_tables_instead(listing: Listing, reports: Path) -> bool:
    """Whether a folder with a file named like IU X-Ray's reports is another data set."""
    labels = [
        table
        for table in listing.tables
        if split_of(table) in ("train", DEV) and role_of(table) in ("captions", "concepts")
    ]
    if labels and describes_its_folder(reports):
        raise InputError(
            f"{listing.root}: both {reports.name} and {labels[0]} could hold the training set. "
            f"Give the path of {reports.name} to use that, or put an empty {LAYOUT_FILE} in the "
            "folder to use the tables."
        )
    return bool(labels)


def _demo_folder(name: str) -> Path:
    from submission_kit.datasets import demo

    drawing_code = file_digest(Path(demo.__file__))[:12]
    write = demo.write_demo if name == "demo" else demo.write_two_view_demo
    return ensure_entry(section("demo") / f"{name}-{drawing_code}", write)
