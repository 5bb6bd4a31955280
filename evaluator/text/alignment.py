"""Tables of text, laid out for a terminal or a notebook. The first row is the header."""

from collections.abc import Sequence
from html import escape

from evaluator.text.inert import printable

Table = Sequence[Sequence[str]]


def points(value: float | None) -> str:
    """A score as tables show it: x100, to two decimals."""
    return "-" if value is None else f"{100 * value:.2f}"


def padded(table: Table, left: int | None = None) -> list[list[str]]:
    """Cells as wide as their columns. Those after the first `left` columns align to the right."""
    cells = [list(map(printable, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    left = len(widths) if left is None else left
    pads = [str.ljust if column < left else str.rjust for column in range(len(widths))]
    return [
        [pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)]
        for row in cells
    ]


def aligned(table: Table, left: int | None = None) -> str:
    return "\n".join("  ".join(row).rstrip() for row in padded(table, left))


def html_table(table: Table, legend: Sequence[str]) -> str:
    """The cells are HTML already, and the legend is plain text."""
    header, *rows = table
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    below = "<br>".join(map(escape, legend))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><p>{below}</p>"
