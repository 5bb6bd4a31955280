"""The tables that add to a study: its concepts, its case, and the names of the concepts."""

import csv
import re
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import read_lines
from evaluator.formats.caption_files import read_captions
from evaluator.formats.ids import bare_id

_CODE_AND_SEPARATOR = re.compile(r'\s*"?([A-Za-z]*\d+)"?\s*([\t|,;])')


def read_by_bare_id(table: Path) -> dict[str, str]:
    rows = read_captions(table, concepts=True)
    by_bare_id = dict(zip(map(bare_id, rows), rows.values(), strict=True))
    if len(by_bare_id) < len(rows):
        raise InputError(f"{table} has an id both with and without its ending. Keep one row of it.")
    return by_bare_id


def read_concept_names(table: Path) -> dict[str, str]:
    """The second cell of each row that starts with a concept's code."""
    names = {}
    for line in read_lines(table):
        if row := _CODE_AND_SEPARATOR.match(line):
            rest = line[row.end() :][: csv.field_size_limit()]
            cells = next(csv.reader([rest], delimiter=row[2], skipinitialspace=True), None)
            if cells and cells[0].strip():
                names[row[1].upper()] = cells[0].strip()
    return names
