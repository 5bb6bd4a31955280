"""Rows of `id<separator>text`. Every row and column is read, or the reader says why not."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evaluator.errors import InputError
from evaluator.formats.cells import LINES_TO_SAMPLE, Line, split_lines, whole_lines
from evaluator.formats.columns import (
    Columns,
    find_columns,
    is_heading,
    numbered,
    refuse_rival_predictions,
    text_columns,
)
from evaluator.formats.concept_lists import lists_cuis
from evaluator.formats.headers import cell, data_above, find_header, find_separator
from evaluator.formats.ids import IMAGE_SUFFIXES
from evaluator.formats.reading import Reading, Row

_NUMBER = re.compile(r"\s*+[-+]?\.?\d[\d.,]*+(e[-+]?\d++)?%?\s*+", re.IGNORECASE)
_WORDS_IN_AN_ID = 3


class Table(NamedTuple):
    """The rows of data in a file, and where they keep each thing."""

    rows: list[Line]
    separator: str
    width: int
    columns: Columns
    has_header: bool


def table_rows(lines: Sequence[str], reading: Reading) -> Iterator[Row]:
    """Every row that is not empty."""
    if reading.by_position and not _has_ids(lines, reading):
        yield from _one_text_a_line(lines, reading)
        return
    table = _find_table(lines, reading)
    if not table.has_header and not reading.id_column:
        _refuse_prose_as_ids(table, reading)
        _refuse_title(table, reading)
    if not reading.ids_only:
        _refuse_further_columns(table, reading)
    (ids, text, splits), width = table.columns, table.width
    is_plain = (ids, text, splits, width) == (0, 1, None, 2)
    for position, (number, cells) in enumerate(table.rows, 1):
        if is_plain and len(cells) == 2 and (name := cells[0].strip()):  # Nearly every row.
            yield Row(number, name, cells[1].strip())
            continue
        if len(cells) > width:
            cells = _rejoin(cells, table, f"{reading.source}, line {number}")
        image = str(position) if ids is None else cell(cells, ids)
        if not image:
            raise InputError(
                f"{reading.source}, line {number}: the id is empty. Add it, or delete the row."
            )
        split = None if splits is None else cell(cells, splits) or ""
        yield Row(number, image, cell(cells, text), split)


def _find_table(lines: Sequence[str], reading: Reading) -> Table:
    separator = find_separator(lines, reading)
    rows = [row for row in split_lines(lines, separator, reading.source) if "".join(row[1]).strip()]
    at = find_header(rows, reading)
    if at is None:
        return _headerless(rows, separator, reading)
    number, headings = rows[at]
    columns = find_columns(headings, reading, f"{reading.source}, line {number}")
    # Files that were joined end to end repeat their header.
    below = [row for row in rows[at + 1 :] if row[1] != headings]
    sample = [cells for _, cells in below[:LINES_TO_SAMPLE]]
    refuse_rival_predictions(headings, columns, sample, reading)
    data = data_above(rows[:at], below, columns, reading) + below
    return Table(data, separator, len(headings), columns, has_header=True)


def _headerless(rows: list[Line], separator: str, reading: Reading) -> Table:
    choices = (reading.id_column, reading.column)
    if heading := next(filter(is_heading, choices), None):
        raise InputError(
            f"{reading.source}: no header names a column {heading!r}. Give its number, from 1."
        )
    widest = max((len(cells) for _, cells in rows), default=0)
    ids, text = (numbered(choice, widest, reading.source) for choice in choices)
    if ids is None and not (reading.by_position and reading.column):
        ids = int(text == 0)
    text = int(ids == 0) if text is None else text
    width = max(ids or 0, text) + 1
    if reading.column:
        width = max(width, min(len(cells) for _, cells in rows))
    return Table(rows, separator, width, Columns(ids, text), has_header=False)


def _has_ids(lines: Sequence[str], reading: Reading) -> bool:
    """Whether a file that need not have ids is a table all the same."""
    if reading.column or reading.id_column:
        return True
    separator = find_separator(lines, reading)
    rows = [line.split(separator) for line in lines[:LINES_TO_SAMPLE] if line.strip()]
    # Prose has a space after a comma, or before the first one.
    starts = [row for row in rows if len(row) > 1 and len(row[0].split()) <= 1]
    numbers = sum(bool(re.search(r"\d", row[0])) or row[1][:1] != " " for row in starts)
    named = any(len(row) > 1 and text_columns(row, reading, None) for row in starts[:1])
    return 2 * numbers > len(rows) or named or all(separator == "\t" and row[1:] for row in rows)


def _one_text_a_line(lines: Sequence[str], reading: Reading) -> Iterator[Row]:
    """Texts numbered from 1. A blank line among them is an empty text, so that none moves up."""
    texts = list(enumerate(whole_lines(lines), 1))
    while texts and not texts[-1][1]:
        texts.pop()
    top = texts[0][1] if texts else ""
    if top == "0" or (" " not in top and top[-1:].isalpha() and text_columns([top], reading, None)):
        del texts[0]  # A heading; pandas calls a column without one `0`.
    return (Row(number, str(at), text) for at, (number, text) in enumerate(texts, 1))


def _refuse_prose_as_ids(table: Table, reading: Reading) -> None:
    """Stop at a file without ids, in which each text's first clause would be taken for one."""
    sample = table.rows[:LINES_TO_SAMPLE]
    prose = [
        (number, cells[0])
        for number, cells in sample
        if len(cells[0].split()) > _WORDS_IN_AN_ID
        and not re.search(r"\d\)?\s*$", cells[0])
        and not cells[0].lower().endswith(IMAGE_SUFFIXES)
        and (table.separator != "\t" or len(" ".join(cells[1:]).split()) <= 1)
    ]
    if 2 * len(prose) > len(sample) and not reading.ids_only and table.columns.id == 0:
        number, text = prose[0]
        raise InputError(
            f"{reading.source}, line {number}: {text[:60]!r} looks like a caption, not an id. Put "
            f"the id first, or add a header that names the columns.{reading.advice_without_ids}"
        )


def _refuse_title(table: Table, reading: Reading) -> None:
    """Stop at a title that a spreadsheet padded with separators, as it would pass for an id."""
    if table.columns != Columns(0, 1) or len(table.rows) < 2:
        return
    (number, top), *below = table.rows[:LINES_TO_SAMPLE]
    has_texts = all(cell(cells, 1) and " " not in cells[0].strip() for _, cells in below)
    if has_texts and " " in top[0].strip() and cell(top, 1) == "":
        raise InputError(
            f"{reading.source}, line {number}: {top[0].strip()[:60]!r} looks like a title. "
            "Delete it, or put a header with `id` and `caption` below it."
        )


def _refuse_further_columns(table: Table, reading: Reading) -> None:
    """Stop if the rows have columns without a name. A separator in a few captions is just text."""
    text = table.columns.text
    if text is None or (table.width > 2 and text != table.width - 1):
        return
    longer = [(number, cells) for number, cells in table.rows if len(cells) > table.width]
    end = (text + 1 - table.width) or None
    further = [row for row in longer if _has_columns(row[1][text:end], table.separator, reading)]
    if not further:
        return
    number, cells = further[0]
    is_padded = len(longer) == len(table.rows) > 1 and table.separator in "\t|"
    is_common = 4 * len(further) > len(table.rows) and (
        len(further) > 1 or _NUMBER.fullmatch(cells[-1])
    )
    # A cell that holds the separator was quoted, so the text ended there.
    is_quoted = any(table.separator in cells[text] for _, cells in further)
    if is_padded or is_common or is_quoted:
        lacking = "that the header does not name" if table.has_header else "and no header"
        raise InputError(
            f"{reading.source}, line {number}: there are further columns "
            f"{lacking}, so {cells[table.width].strip()[:40]!r} may or may not be part of the "
            f"text. {'Name every column.' if table.has_header else reading.advice('column')} "
            "If it is all one text, put it in quotes."
        )


def _has_columns(cells: Sequence[str], separator: str, reading: Reading) -> bool:
    """Whether `cells` are more than one text that holds the separator."""
    parts = [part for part in cells if part.strip()]
    if len(parts) < 2 or lists_cuis(" ".join(parts)):
        return False
    is_decimal = "." in parts[-1] and _NUMBER.fullmatch(parts[-1])
    if separator in "\t|" or separator in parts[0] or is_decimal:
        return True
    # In prose a space follows a comma or semicolon, except inside a number such as 1,000.
    unspaced = [part for part in parts[1:] if not re.match(r"\s|\d{3}\b", part)]
    return any(map(_NUMBER.fullmatch, unspaced)) if reading.concepts else bool(unspaced)


def _rejoin(cells: list[str], table: Table, place: str) -> list[str]:
    """Put together a caption that holds the separator, where only one reading is possible."""
    while len(cells) > table.width and not cells[-1].strip():
        cells = cells[:-1]
    text = table.columns.text
    if text is None or len(cells) == table.width:
        return cells
    if text != table.width - 1 and table.width > 2:
        raise InputError(
            f"{place}: {len(cells)} columns, but the "
            f"{'header' if table.has_header else 'shortest row'} has {table.width}. "
            f"Put quotes around a caption that holds {table.separator!r}."
        )
    end = text + 1 + len(cells) - table.width
    return [*cells[:text], table.separator.join(cells[text:end]), *cells[end:]]
