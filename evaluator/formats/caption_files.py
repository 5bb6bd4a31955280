"""The one reader and writer of caption files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, cast

from evaluator.collector import collector_paused
from evaluator.errors import InputError, first_few
from evaluator.files import StrPath, atomic_path, parse_json, read_lines
from evaluator.formats.cells import LINES_TO_SAMPLE
from evaluator.formats.ids import describe, folder_ids
from evaluator.formats.json_records import frame_records, json_rows
from evaluator.formats.reading import Reading, Row
from evaluator.formats.split_names import split_name
from evaluator.formats.tables import table_rows

# Real captions stay under 5,000 characters. Python's CSV reader, and so a server, stops at 131,072.
LONGEST_CAPTION = 100_000

# Tabs, whatever any program takes for a line end, and what no text file can hold.
_BREAKS = re.compile("\r\n|[\0\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029\ud800-\udfff]")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


class Frame(Protocol):
    """A pandas Series or DataFrame, known by its methods so that pandas is not imported."""

    def to_numpy(self) -> Any: ...


Captions = Mapping[str, str] | StrPath | Frame


def read_captions(
    path: StrPath,
    split: str | None = None,
    *,
    concepts: bool = False,
    column: str | int | None = None,
    id_column: str | int | None = None,
    by_position: bool = False,
) -> dict[str, str]:
    """Map each id to its text, in file order.

    Args:
        path: A table (tab, pipe, comma or semicolon, with or without a header), JSON, or a zip
            of either.
        split: The part to read of a file that has several.
        concepts: Prefer a column of concepts to one of captions.
        column, id_column: Where the texts and the ids are, by heading or by number from 1.
        by_position: A file may have one text on each line and no ids. It gets `1`, `2` and so on.
    """
    reading = Reading(str(path), None, concepts, column, id_column, by_position)
    return _captions(*_rows(Path(path), reading), split, reading)


def read_captions_or_ids(path: StrPath, split: str | None = None) -> dict[str, str | None]:
    """Like `read_captions`, but a row that holds an id alone gives None."""
    reading = Reading(str(path))
    return _by_id(*_rows(Path(path), reading), split, reading)


def read_candidates(path: StrPath, split: str | None = None) -> dict[str, list[str]]:
    """Map each id to its texts, from one row or record for each text, or from JSON lists."""
    reading = Reading(str(path), several=True)
    unit, rows = _rows(Path(path), reading)
    candidates: dict[str, list[str]] = {}
    for row in _checked(unit, _with_text(unit, rows, reading), split, reading):
        candidates.setdefault(row.id, []).append(row.text or "")
    return candidates


def read_ids(path: StrPath, split: str | None = None) -> list[str]:
    """The ids in a list of ids, a caption file or a folder of images."""
    if Path(path).is_dir():
        return folder_ids(path)
    reading = Reading(str(path), ids_only=True)
    return list(_by_id(*_rows(Path(path), reading), split, reading))


def has_split(path: StrPath, split: str) -> bool:
    _, rows = _rows(Path(path), Reading(str(path), ids_only=True))
    return any(row.split and split_name(row.split) == split for row in rows)


def as_captions(
    source: Captions,
    role: str,
    split: str | None = None,
    *,
    concepts: bool = False,
    column: str | int | None = None,
    id_column: str | int | None = None,
    by_position: bool = False,
) -> tuple[Mapping[str, str], str]:
    """Captions from a mapping, a path or a pandas object, and what to call them in a message.

    `role` is `references`, or what else the texts are. The options are those of `read_captions`.
    """
    name = str(source) if isinstance(source, str | PathLike) else f"the {role}"
    reading = Reading(name, role, concepts, column, id_column, by_position)
    if isinstance(source, str | PathLike):
        return _captions(*_rows(Path(source), reading), split, reading), name
    if isinstance(source, Mapping):
        for image, text in source.items():
            if not isinstance(image, str) or not isinstance(text, str):
                raise InputError(
                    f"The {role} must map text to text, not {image!r} to {text!r:.60}."
                )
            if len(text) > LONGEST_CAPTION:
                raise _too_long(f"The {role}, id {image!r}")
        return source, name
    if not hasattr(source, "index") or not hasattr(source, "to_numpy"):
        raise InputError(
            f"The {role} must be a mapping from id to text, a file, or a pandas Series or "
            f"DataFrame, not {type(source).__name__}."
        )
    return _captions("row", json_rows(frame_records(source), reading), split, reading), name


@collector_paused()
def write_captions(path: StrPath, captions: Mapping[str, str]) -> None:
    """Write `id<TAB>caption` lines, which `read_captions` reads back as `one_line(caption)`."""
    rows = [(image, one_line(caption)) for image, caption in captions.items()]
    lines = []
    for image, caption in rows:
        if not image or image != one_line(image) or image.startswith(('"', "\ufeff")):
            raise InputError(f"The id {image!r} cannot start a line of {path}. Rename the image.")
        # The space keeps a caption's own quotes from being read as a spreadsheet's.
        padding = " " if caption.startswith('"') and caption.endswith('"') else ""
        lines.append(f"{image}\t{padding}{caption}\n")
    if not _reads_as(lines, rows):  # An image called `id` must not be taken for a header.
        lines.insert(0, f"{'image_id' if 'id' in captions else 'id'}\tcaption\n")
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(lines)


def one_line(text: str) -> str:
    """`text`, trimmed, with a space for each tab and line break."""
    return _BREAKS.sub(" ", text).strip()


def _reads_as(lines: list[str], rows: list[tuple[str, str]]) -> bool:
    """Whether `lines` are read back as `rows`, with none taken for a header.

    Only the top rows, and those whose id ends in no digit, are at risk, so only they are tried.
    """
    doubtful = [
        at for at, row in enumerate(rows) if at < LINES_TO_SAMPLE or not row[0][-1].isdigit()
    ]
    try:
        read = table_rows([lines[at] for at in doubtful], Reading(""))
        return [(row.id, row.text) for row in read] == [rows[at] for at in doubtful]
    except InputError:
        return False


def _rows(path: Path, reading: Reading) -> tuple[str, Iterator[Row]]:
    """What a message calls a row of this file, and its rows."""
    lines = read_lines(path)
    if path.suffix.lower() in (".json", ".jsonl") or _JSON_START.match("".join(lines[:3])):
        return "record", json_rows(parse_json(lines, path), reading)
    return "line", table_rows(lines, reading)


def _captions(
    unit: str, rows: Iterable[Row], split: str | None, reading: Reading
) -> dict[str, str]:
    return cast(dict[str, str], _by_id(unit, _with_text(unit, rows, reading), split, reading))


def _with_text(unit: str, rows: Iterable[Row], reading: Reading) -> Iterator[Row]:
    for row in rows:
        if row.text is None:
            raise InputError(
                f"{reading.source}, {unit} {row.number}: found no caption for {row.id[:60]!r}. "
                "A row is an id, a tab (or | , ;) and a caption; among more columns, head these "
                f"`id` and `caption`.{reading.advice_without_ids}"
            )
        yield row


@collector_paused()
def _by_id(
    unit: str, rows: Iterable[Row], split: str | None, reading: Reading
) -> dict[str, str | None]:
    captions: dict[str, str | None] = {}
    repeats: dict[str, int] = {}
    for number, image, text, _ in _checked(unit, rows, split, reading):
        if image in captions:
            repeats.setdefault(image, number)
        captions[image] = text
    if repeats:
        raise InputError(
            f"{reading.source}, {unit} {min(repeats.values())}: "
            f"{describe(list(repeats), 'repeated')}. Keep one row for each image."
        )
    return captions


def _checked(unit: str, rows: Iterable[Row], split: str | None, reading: Reading) -> list[Row]:
    """The rows of one split, which are not too few or too long."""
    chosen = list(_in_split(rows, split, reading.source))
    if not chosen:
        raise InputError(f"{reading.source} has no rows. Check that it is the one that you mean.")
    for row in chosen:
        if row.text and len(row.text) > LONGEST_CAPTION:
            raise _too_long(f"{reading.source}, {unit} {row.number}")
    return chosen


def _in_split(rows: Iterable[Row], wanted: str | None, source: str) -> Iterator[Row]:
    """The rows of one split. A file that names no splits is taken whole."""
    found: dict[str, None] = {}
    wanted = wanted and split_name(wanted)
    for row in rows:
        if row.split is None:
            yield row
            continue
        split = split_name(row.split)
        found[split] = None
        if wanted in (None, split):
            yield row
    if "" in found and len(found) > 1:
        raise InputError(f"{source} gives no split for some rows. Name one in every row.")
    if len(found) > 1 if wanted is None else found and wanted not in found:
        fault = f"no split {wanted!r}" if wanted else "several splits"
        raise InputError(f"{source} has {fault}. Pick one with --split: {first_few(list(found))}.")


def _too_long(place: str) -> InputError:
    return InputError(f"{place}: a caption may have {LONGEST_CAPTION:,} characters at most.")
