"""The tables that add to a study: its concepts, its case, and the names of the concepts."""

import re
from contextlib import suppress
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import read_lines
from evaluator.formats.caption_files import read_captions
from evaluator.formats.cells import likeliest_separator, split_lines
from evaluator.formats.ids import bare_id

_CODE = re.compile(r"[A-Za-z]+\d+")


def read_by_bare_id(table: Path) -> dict[str, str]:
    rows = read_captions(table, concepts=True)
    by_bare_id = dict(zip(map(bare_id, rows), rows.values(), strict=True))
    if len(by_bare_id) < len(rows):
        raise InputError(f"{table} has an id both with and without its ending. Keep one row of it.")
    return by_bare_id


def read_concept_names(table: Path) -> dict[str, str]:
    """The first other cell of each row that has a concept's code.

    Names only help a reader, so a file that cannot be read gives none and stops nothing.
    """
    names = {}
    with suppress(InputError):
        lines = read_lines(table)
        for _, row in split_lines(lines, likeliest_separator(lines), str(table)):
            cells = [cell.strip() for cell in row if cell.strip() and not cell.isdigit()]
            codes = list(filter(_CODE.fullmatch, cells))
            if codes and len(cells) > 1:
                cells.remove(codes[0])
                names[codes[0].upper()] = cells[0]
    return names
