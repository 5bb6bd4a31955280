"""Lines of text into cells, as programs write them and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from evaluator.errors import InputError

SEPARATORS = "\t|,;"
LINES_TO_SAMPLE = 200

_SEPARATOR = re.compile(f"[{SEPARATORS}]")

# The number of the line on which a row starts, and its cells.
Line = tuple[int, list[str]]


class InvalidRow(Exception):
    """A row that the CSV reader gave up on."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


def filled(lines: Sequence[str]) -> Iterator[str]:
    """The lines that hold more than separators."""
    return (line for line in lines if line.strip(SEPARATORS + ' "\n'))


def likeliest_separator(lines: Sequence[str]) -> str:
    """A tab if every line has one; otherwise the separator that most often comes first."""
    sample = list(islice(filled(lines), LINES_TO_SAMPLE))
    if all("\t" in line for line in sample):
        return "\t"
    votes = Counter(found[0] for line in sample if (found := _SEPARATOR.search(line)))
    return max(SEPARATORS, key=votes.__getitem__)


def whole_lines(lines: Sequence[str]) -> list[str]:
    """The text of each line, unquoted if the file is a CSV table of one column."""
    try:
        rows = list(csv.reader(lines, strict=True))
    except csv.Error:
        rows = []
    if rows and all(len(cells) <= 1 for cells in rows):
        return ["".join(cells).strip() for cells in rows]
    return [line.strip() for line in lines]


def split_lines(lines: Sequence[str], separator: str, name: str) -> Iterator[Line]:
    """The cells of each row, with a spreadsheet's quoting undone."""
    if separator in "\t|" and not _is_quoted(lines, separator):
        for number, line in enumerate(lines, 1):
            yield number, line.rstrip("\n").split(separator)
        return
    # People type `id, "text" `, and the spaces outside those quotes would upset the reader.
    padded = re.compile(rf'\A([^"{separator}]*[{separator}]) *(".*") *$')
    trimmed = (
        padded.sub(r"\1\2", line) if ' "' in line or '" ' in line else line for line in lines
    )
    try:
        yield from csv_rows(trimmed, separator, strict=True)
    except InvalidRow as error:
        raise InputError(
            f"{name}, line {error.line}: the row is not valid CSV ({error}). Put the whole caption "
            'in quotes and double any " inside it, or separate the columns with tabs.'
        ) from error


def csv_rows(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[Line]:
    """The rows as Python's CSV reader gives them, each with the line on which it starts."""
    reader, number = csv.reader(lines, delimiter=separator, strict=strict), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InvalidRow(str(error), number) from error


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
