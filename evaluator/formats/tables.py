"""Rows of `id<separator>text`, as programs write them and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from evaluator.errors import InputError
from evaluator.formats.columns import Columns, find_columns

SEPARATORS = "\t|,;"
_SEPARATOR = re.compile(f"[{SEPARATORS}]")
_LINES_TO_SAMPLE = 200
_LINES_ABOVE_HEADER = 10

# Where a row is (its line or record number), its id, its text and its split.
Row = tuple[int, str, str | None, str | None]


class Header(NamedTuple):
    line: int
    separator: str
    width: int
    columns: Columns


def table_rows(lines: Sequence[str], name: str, concepts: bool = False) -> Iterator[Row]:
    """Every row that is not empty. A row that holds an id alone has None for its text."""
    header = find_header(lines, name, concepts) or Header(0, _separator(lines), 2, Columns(0, 1))
    separator, width, columns = header.separator, header.width, header.columns
    for number, cells in _cells(lines[header.line :], separator, name, header.line + 1):
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) > width:
            cells = _rejoin(cells, header, f"{name}, line {number}")
        image = cells[columns.id].strip() if columns.id < len(cells) else ""
        if image:
            yield number, image, _cell(cells, columns.text), _cell(cells, columns.split)
        elif any(cell.strip() for cell in cells):
            raise InputError(f"{name}, line {number}: the id is empty. Add it, or delete the row.")


def find_header(lines: Sequence[str], name: str, concepts: bool = False) -> Header | None:
    """The line that names the columns, if there is one. A title may stand above it."""
    top = list(islice(_filled(lines), _LINES_ABOVE_HEADER))
    headers = []
    for number, line in top:
        separator = _separator([line] if _SEPARATOR.search(line) else lines)
        cells = line.split(separator)
        columns = find_columns(cells, f"{name}, line {number}", concepts)
        # Below the first line, a lone `image` is more likely an id than a heading.
        if columns and (number == top[0][0] or columns.certain):
            headers.append(Header(number, separator, len(cells), columns))
    # A title such as `Images` looks like the header of a list, so a full header goes first.
    return max(headers, key=lambda header: header.columns.certain, default=None)


def _filled(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    blank = SEPARATORS + ' "\n'
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip(blank))


def _separator(lines: Sequence[str]) -> str:
    """A tab if every line has one; otherwise the separator that most often comes first."""
    sample = [line for _, line in islice(_filled(lines), _LINES_TO_SAMPLE)]
    if all("\t" in line for line in sample):
        return "\t"
    votes = Counter(found[0] for line in sample if (found := _SEPARATOR.search(line)))
    return max(SEPARATORS, key=votes.__getitem__)


def _cells(
    lines: Sequence[str], separator: str, name: str, start: int
) -> Iterator[tuple[int, list[str]]]:
    if separator in "\t|" and not _is_quoted(lines, separator):
        for number, line in enumerate(lines, start):
            yield number, line.rstrip("\n").split(separator)
        return
    # People type `id, "text" `, and the spaces outside those quotes would upset the reader.
    padded = re.compile(rf'\A([^"{separator}]*[{separator}]) *(".*") *$')
    trimmed = (padded.sub(r"\1\2", line) if '"' in line else line for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, strict=True)
    number = start
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}, line {number}: the row is not valid CSV ({error}). Put the whole caption "
            'in quotes and double any " inside it, or separate the columns with tabs.'
        ) from error


def _is_quoted(lines: Sequence[str], separator: str) -> bool:
    """Whether a spreadsheet quoted this file. If not, a quote is text like any other."""
    opening = separator + '"'
    if not any(opening in line or line.startswith('"') for line in lines):
        return False
    try:
        # A cell that runs on into another row began with a lone quote.
        return not any(
            separator in cell.partition("\n")[2]
            for cells in csv.reader(lines, delimiter=separator, strict=True)
            for cell in cells
        )
    except csv.Error:
        return False


def _rejoin(cells: list[str], header: Header, place: str) -> list[str]:
    """Put together a caption that holds the separator, where only one reading is possible."""
    text = header.columns.text
    if text is None:
        return cells
    if text != header.width - 1 and header.width > 2:
        raise InputError(
            f"{place}: {len(cells)} columns, but the header has {header.width}. "
            f"Put quotes around a caption that holds {header.separator!r}."
        )
    end = text + 1 + len(cells) - header.width
    return [*cells[:text], header.separator.join(cells[text:end]), *cells[end:]]


def _cell(cells: list[str], column: int | None) -> str | None:
    return cells[column].strip() if column is not None and column < len(cells) else None
