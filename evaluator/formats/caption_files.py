"""The one reader and writer of caption files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import cast

from evaluator.errors import InputError
from evaluator.files import StrPath, atomic_path, read_json, read_lines
from evaluator.formats.ids import bare_id, describe, image_files, repeated
from evaluator.formats.json_records import json_rows
from evaluator.formats.tables import Row, find_header, table_rows

# Real captions stay under 5,000 characters. Python's CSV reader, and so a server, stops at 131,072.
LONGEST_CAPTION = 100_000

# Tabs, whatever any program takes for a line end, and what no text file can hold.
_BREAKS = re.compile("\r\n|[\0\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029\ud800-\udfff]")
_SPLIT_NAMES = {"training": "train", "valid": "val", "validation": "val", "validate": "val"}

Captions = Mapping[str, str] | StrPath


def read_captions(
    path: StrPath, split: str | None = None, *, concepts: bool = False
) -> dict[str, str]:
    """Map each id to its text, in file order.

    The file is a table (tab, pipe, comma or semicolon, with or without a header), a zip of one,
    or JSON. `split` picks a part of a file that has several. `concepts` prefers a column of
    concepts to one of captions.
    """
    return cast(dict[str, str], _read(Path(path), split, concepts, needs_text=True))


def read_captions_or_ids(path: StrPath, split: str | None = None) -> dict[str, str | None]:
    """Like `read_captions`, but a row that holds an id alone gives None."""
    return _read(Path(path), split, concepts=False, needs_text=False)


def read_ids(path: StrPath, split: str | None = None) -> list[str]:
    """The ids in a list of ids, a caption file or a folder of images."""
    if not Path(path).is_dir():
        return list(read_captions_or_ids(path, split))
    ids = [bare_id(image.name) for image in image_files(path)]
    if not ids:
        raise InputError(f"{path} holds no images. Name the test images' folder or a list of ids.")
    if twice := repeated(ids):
        raise InputError(f"{path}: {describe(twice, 'repeated')}. Keep one image for each id.")
    return ids


def has_split(path: StrPath, split: str) -> bool:
    return any(name and _split_name(name) == split for *_, name in _rows(Path(path))[1])


def as_captions(
    source: Captions, role: str, split: str | None = None, *, concepts: bool = False
) -> tuple[Mapping[str, str], str]:
    """Captions given as a mapping or as a path, and what to call them in a message."""
    if not isinstance(source, Mapping):
        return read_captions(source, split, concepts=concepts), str(source)
    for image, text in source.items():
        if not isinstance(image, str) or not isinstance(text, str):
            raise InputError(f"The {role} must map text to text, not {image!r} to {text!r:.60}.")
        if len(text) > LONGEST_CAPTION:
            raise _too_long(f"The {role}, id {image!r}")
    return source, f"the {role}"


def write_captions(path: StrPath, captions: Mapping[str, str]) -> None:
    """Write `id<TAB>caption` lines, which `read_captions` reads back as `one_line(caption)`."""
    lines = []
    for image, caption in captions.items():
        if not image or image != one_line(image) or image.startswith(('"', "\ufeff")):
            raise InputError(f"The id {image!r} cannot start a line of {path}. Rename the image.")
        caption = one_line(caption)
        # The space keeps a caption's own quotes from being read as a spreadsheet's.
        padding = " " if caption.startswith('"') and caption.endswith('"') else ""
        lines.append(f"{image}\t{padding}{caption}\n")
    if find_header(lines, str(path)):  # An image called `id` must not be taken for a header.
        lines.insert(0, "id\tcaption\n")
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(lines)


def one_line(text: str) -> str:
    """`text`, trimmed, with a space for each tab and line break."""
    return _BREAKS.sub(" ", text).strip()


def _rows(path: Path, concepts: bool = False) -> tuple[str, Iterator[Row]]:
    """What a message calls a row of this file, and its rows."""
    if path.suffix.lower() in (".json", ".jsonl"):
        return "record", json_rows(read_json(path), str(path), concepts)
    return "line", table_rows(read_lines(path), str(path), concepts)


def _read(path: Path, split: str | None, concepts: bool, needs_text: bool) -> dict[str, str | None]:
    unit, rows = _rows(path, concepts)
    captions: dict[str, str | None] = {}
    repeats: dict[str, int] = {}
    for number, image, text, _ in _in_split(rows, split, path):
        if text is None and needs_text:
            raise InputError(
                f"{path}, {unit} {number}: found no caption for {image[:60]!r}. A row is an id, "
                "a tab (or | , ;) and a caption; among more columns, head these `id` and `caption`."
            )
        if text and len(text) > LONGEST_CAPTION:
            raise _too_long(f"{path}, {unit} {number}")
        if image in captions:
            repeats.setdefault(image, number)
        captions[image] = text
    if repeats:
        raise InputError(
            f"{path}, {unit} {min(repeats.values())}: {describe(list(repeats), 'repeated')}. "
            "Keep one row for each image."
        )
    if not captions:
        raise InputError(f"{path} has no rows. Check that it is the file that you mean.")
    return captions


def _in_split(rows: Iterable[Row], wanted: str | None, path: Path) -> Iterator[Row]:
    """The rows of one split. A file that names no splits is taken whole."""
    found: dict[str, None] = {}
    wanted = wanted and _split_name(wanted)
    for row in rows:
        if row[3] is None:
            yield row
            continue
        split = _split_name(row[3])
        found[split] = None
        if wanted in (None, split):
            yield row
    if len(found) > 1 if wanted is None else found and wanted not in found:
        fault = f"no split {wanted!r}" if wanted else "several splits"
        raise InputError(f"{path} has {fault}. Pick one with --split: {', '.join(found)}.")


def _split_name(name: str) -> str:
    return _SPLIT_NAMES.get(name.lower(), name.lower())


def _too_long(place: str) -> InputError:
    return InputError(f"{place}: a caption may have {LONGEST_CAPTION:,} characters at most.")
