"""Telling a table's header, and any title above it, from its data."""

import re
from collections.abc import Sequence

from evaluator.errors import InputError
from evaluator.formats.cells import LINES_TO_SAMPLE, Line, filled, likeliest_separator
from evaluator.formats.columns import (
    NAMELESS,
    Columns,
    heading_key,
    id_column,
    is_brief,
    is_heading,
    text_columns,
)
from evaluator.formats.reading import Reading

_TITLE_LINES = 10
_DIGIT = re.compile(r"\d")


def find_separator(lines: Sequence[str], reading: Reading) -> str:
    """The header's separator, or without a header the one that the rows suggest."""
    for at, line in enumerate(filled(lines)):
        if at >= _TITLE_LINES and _DIGIT.search(line):
            continue
        separator = likeliest_separator([line])
        if _names_both(line.rstrip("\n").split(separator), reading):
            return separator
    return likeliest_separator(lines)


def find_header(rows: Sequence[Line], reading: Reading) -> int | None:
    """Which row names the columns. A title may stand above it, and sorting moves it anywhere."""
    for at, (_, cells) in enumerate(rows):
        # Nearly every row of data fails this quick test.
        may_be = at < _TITLE_LINES or not _DIGIT.search("".join(cells[:2]))
        if may_be and _names_both(cells, reading):
            return at
    for at, (_, cells) in enumerate(rows):
        is_place = at < _TITLE_LINES or len(cells) == 1
        if is_place and heading_key(cells[0]) in ("id", "imageid") and all(map(is_brief, cells)):
            return at
    wide = (at for at, (_, cells) in enumerate(rows[:_TITLE_LINES]) if "".join(cells[1:]).strip())
    for at in dict.fromkeys([next(wide, 0), 0][: len(rows)]):
        if _names_one(rows[at], rows[at + 1 : at + LINES_TO_SAMPLE], reading):
            return at
    return None


def data_above(
    above: Sequence[Line], below: Sequence[Line], columns: Columns, reading: Reading
) -> list[Line]:
    """The rows above the header that are data. The others must be plainly a title."""
    shapes = {_shape(cell(cells, columns.id) or "") for _, cells in below} if above else set()
    data = []
    for number, cells in above:
        name = cell(cells, columns.id) or ""
        is_like_ids = _shape(name) in shapes or not below
        # No title is as long as the top of a large table that was sorted.
        if len(above) > _TITLE_LINES or (is_like_ids and _DIGIT.search(name)):
            data.append((number, cells))
        elif not _is_title(name, cells, columns, is_like_ids):
            raise InputError(
                f"{reading.source}, line {number}: {name[:60]!r} stands above the header, and "
                "could be a title or a row. Move the header to the top, or delete the title."
            )
    return data


def _is_title(name: str, cells: list[str], columns: Columns, is_like_ids: bool) -> bool:
    """Whether a row with `name` in the id's place is a remark, or a title that holds a comma."""
    if not name or name.startswith("#") or name.endswith(":"):
        return True
    text = cell(cells, columns.text)
    if text:
        return " " in name and not is_like_ids and all(part[:1] in " " for part in cells[1:])
    if text is None and columns.text is not None:
        return True
    return not is_like_ids and (" " in name or not _DIGIT.search(name))


def cell(cells: Sequence[str], column: int | None) -> str | None:
    return cells[column].strip() if column is not None and column < len(cells) else None


def _names_both(cells: Sequence[str], reading: Reading) -> bool:
    ids = id_column(cells, reading)
    return ids is not None and bool(text_columns(cells, reading, ids))


def _names_one(row: Line, below: Sequence[Line], reading: Reading) -> bool:
    """Whether the first row is a header, although it lacks a usual name for the id or the text."""
    number, cells = row
    first = cells[0].strip()
    ids, texts = id_column(cells, reading), text_columns(cells, reading, None)
    # A heading has no digit, where the ids below it all have one.
    column = int(texts[:1] == [0])
    stands_out = (
        bool(below)
        and not _DIGIT.search(cell(cells, column) or "0")
        and all(_DIGIT.search(cell(others, column) or "") for _, others in below)
    )
    if not all(map(is_brief, cells)):
        return ids == 0 and stands_out
    if ids is not None:
        return ids == 0 or not _DIGIT.search(first)
    if texts:
        is_expected = is_heading(reading.column)
        return (
            stands_out
            or is_expected
            or not first
            or len(texts) > 1
            or (column == 1 and reading.by_position)
        )
    if [first, *cells[1:]] in NAMELESS:
        return not first or not any(others[0].strip().isdecimal() for _, others in below)
    if not first or not stands_out or len(below) < 2 or not "".join(cells[1:]).strip():
        return False
    if reading.id_column and reading.column:
        return True
    raise InputError(
        f"{reading.source}, line {number}: {first!r} could be a heading or an id. If it is an "
        f"id, add a header. If it is a heading: {reading.advice('id-column', 'column')}"
    )


def _shape(name: str) -> str:
    """`name` with one mark for each run of letters or digits: `CXR12_a` gives `a9_a`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", name))
