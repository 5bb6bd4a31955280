"""Image ids: from file names, put in order, and matched between two files."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from evaluator.errors import InputError, first_few
from evaluator.files import StrPath, is_litter

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".dcm", ".dicom",
)  # fmt: skip

_DIGITS = re.compile("([0-9]+)")
_UNDECODED = re.compile("[\udc80-\udcff]+")
_DICOM_PREAMBLE = 128


def bare_id(name: str) -> str:
    """`name` without its image endings: `a.JPG` and `a.dcm.png` both give `a`.

    A name is spelled alike under every locale and file system: as UTF-8, with composed accents.
    """
    while name.lower().endswith(IMAGE_SUFFIXES) and (stem := name.rpartition(".")[0]):
        name = stem
    if name.isascii():
        return name
    name = _UNDECODED.sub(lambda found: os.fsencode(found[0]).decode(errors="replace"), name)
    return unicodedata.normalize("NFC", name)


def numeric_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """The sort key that puts `test_2` before `test_10`, as ImageCLEF's lists do."""
    parts = enumerate(_DIGITS.split(name))
    # Text and numbers alternate. A number with more digits is larger, however long it is.
    return [(len(n := part.lstrip("0")), n) if at % 2 else (0, part) for at, part in parts], name


def image_files(folder: StrPath) -> list[Path]:
    """Every image under `folder`, in numeric order, without the litter of file managers.

    Links are followed. A folder that has several names is read once, under its real name if
    that lies inside `folder`. A folder that cannot be read is an error.
    """
    found: list[Path] = []
    visited = set()
    tops = [Path(folder)] if Path(folder).is_dir() else []
    for top in tops:  # Linked folders join the end of the queue, so real names come first.
        for parent, folders, names in os.walk(top, onerror=_refuse_unreadable):
            directory = Path(parent)
            real = directory.resolve()
            if real in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(name for name in folders if not is_litter(name))
            tops += (directory / name for name in folders if (directory / name).is_symlink())
            found += (directory / name for name in names if is_image(directory, name))
    return sorted(found, key=lambda path: (numeric_order(bare_id(str(path))), path.name))


def _refuse_unreadable(error: OSError) -> NoReturn:
    raise InputError(
        f"{error.filename} cannot be read ({error.strerror}), so any images in it would be "
        "missed. Make it readable, or move it away."
    ) from error


def is_image(folder: Path, name: str) -> bool:
    """Whether the file `name` in `folder` is an image, by its ending or as DICOM without one."""
    if is_litter(name):
        return False
    if name.lower().endswith(IMAGE_SUFFIXES):
        return True
    # Scanners export DICOM as `IM000042` or `1.2.840.17`, with an index that holds no picture.
    path = folder / name
    if path.suffix[1:2].isalpha() or name.upper() == "DICOMDIR" or not path.is_file():
        return False
    try:
        return has_dicom_prefix(path)
    except OSError as error:
        _refuse_unreadable(error)


def has_dicom_prefix(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(_DICOM_PREAMBLE + 4)[_DICOM_PREAMBLE:] == b"DICM"


def folder_ids(folder: StrPath) -> list[str]:
    """The ids of a folder's images, in numeric order: their names, or paths if names repeat."""
    images = image_files(folder)
    if not images:
        raise InputError(
            f"{folder} holds no images. Name the test images' folder or a list of ids."
        )
    ids = [bare_id(image.name) for image in images]
    if repeated(ids):
        ids = [bare_id(image.relative_to(folder).as_posix()) for image in images]
    if twice := repeated(ids):
        raise InputError(f"{folder}: {describe(twice, 'repeated')}. Keep one image for each id.")
    return sorted(ids, key=numeric_order)


def repeated(ids: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(ids).items() if count > 1]


def describe(ids: Sequence[str], fault: str) -> str:
    """For example `2 missing ids ('a', 'b')`. The quotes show stray spaces."""
    shown = first_few([repr(name[:60]) for name in ids])
    return f"{len(ids):,} {fault} id{'s' if len(ids) > 1 else ''} ({shown})"


def in_order[Text](
    captions: Mapping[str, Text],
    ids: Collection[str],
    source: str,
    authority: str,
    *,
    by_position: bool = False,
) -> list[Text]:
    """The caption for each of `ids`. A key may differ by an image ending or leading folders.

    `source` and `authority` name the two sides in the error for ids that do not pair up.
    `by_position` pairs the first with the first, and so on, whatever their ids.
    """
    if by_position:
        if len(captions) != len(ids):
            raise InputError(
                f"Pairing by position needs equal counts, but {source} has {len(captions):,} "
                f"texts and {authority} has {len(ids):,}."
            )
        return list(captions.values())
    if len(captions) == len(ids) and all(name in captions for name in ids):
        return [captions[name] for name in ids]
    given, wanted = _comparable(captions), _comparable(ids)
    given, wanted = _shortened(given, set(wanted)), _shortened(wanted, set(given))
    by_key, known = dict(zip(given, captions.values(), strict=True)), set(wanted)
    faults = {
        "missing": [name for name, key in zip(ids, wanted, strict=True) if key not in by_key],
        "unknown": [name for name, key in zip(captions, given, strict=True) if key not in known],
        "repeated": repeated(given) + repeated(wanted),
    }
    if any(faults.values()):
        found = "; ".join(describe(names, fault) for fault, names in faults.items() if names)
        raise InputError(
            f"The ids in {source} do not match {authority}: {found}. "
            "Give every image exactly one row, and check that both are for the same split."
        )
    return [by_key[key] for key in wanted]


def _comparable(ids: Iterable[str]) -> list[str]:
    return [bare_id(name).replace("\\", "/") for name in ids]


def _shortened(ids: list[str], others: set[str]) -> list[str]:
    """Each id without the leading folders that keep it from being one of `others`."""
    return [next((tail for tail in _tails(name) if tail in others), name) for name in ids]


def _tails(name: str) -> Iterable[str]:
    while name:
        yield name
        name = name.partition("/")[2]
