"""Image ids: from file names, and matched between two files."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from evaluator.errors import InputError, first_few
from evaluator.files import StrPath

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".dcm", ".dicom",
)  # fmt: skip


def bare_id(name: str) -> str:
    """`name` without its image endings: `a.JPG` and `a.dcm.png` both give `a`."""
    while name.lower().endswith(IMAGE_SUFFIXES) and (stem := name.rpartition(".")[0]):
        name = stem
    return name


def image_files(folder: StrPath) -> list[Path]:
    """Every image under `folder`, sorted, without the litter of archivers and file managers."""
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        directory = Path(parent)
        real = directory.resolve()
        if real in visited:  # A link back to a folder above would never end.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(n for n in folders if n != "__MACOSX" and not n.startswith("."))
        found += (
            directory / name
            for name in names
            if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")
        )
    return sorted(found, key=str)


def repeated(ids: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(ids).items() if count > 1]


def describe(ids: Sequence[str], fault: str) -> str:
    """For example `2 missing ids ('a', 'b')`. The quotes show stray spaces."""
    shown = first_few([repr(name[:60]) for name in ids])
    return f"{len(ids):,} {fault} id{'s' if len(ids) > 1 else ''} ({shown})"


def in_order(
    captions: Mapping[str, str], ids: Collection[str], source: str, authority: str
) -> list[str]:
    """The caption for each of `ids`, which may differ from the keys by an image ending.

    `source` and `authority` name the two sides in the error for ids that do not pair up.
    """
    if len(captions) == len(ids):
        try:
            return [captions[name] for name in ids]
        except KeyError:
            pass
    by_bare_id = {bare_id(name): caption for name, caption in captions.items()}
    wanted = [bare_id(name) for name in ids]
    known = set(wanted)
    faults = {
        "missing": [name for name in ids if bare_id(name) not in by_bare_id],
        "unknown": [name for name in captions if bare_id(name) not in known],
        "repeated": repeated(map(bare_id, captions)) + repeated(wanted),
    }
    if any(faults.values()):
        found = "; ".join(describe(names, fault) for fault, names in faults.items() if names)
        raise InputError(
            f"The ids in {source} do not match {authority}: {found}. "
            "Give every image exactly one row, and check that both are for the same split."
        )
    return [by_bare_id[name] for name in wanted]
