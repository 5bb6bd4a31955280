"""A comparison as text, Markdown, LaTeX, HTML, CSV or JSON."""

import csv
import html
import io
import json
import re
from collections.abc import Callable
from dataclasses import asdict, replace
from string import ascii_lowercase
from typing import NamedTuple

from evaluator.choices import FORMATS
from evaluator.comparison.table import Comparison, Row
from evaluator.errors import InputError
from evaluator.metrics.significance import LEVEL
from evaluator.text.alignment import aligned, html_table, padded, points
from evaluator.text.inert import printable, spreadsheet_cell

_COLUMNS_IN_A_TERMINAL = 3
_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


class _Markup(NamedTuple):
    """How a format writes users' text, the best score, and the letters after a score."""

    escape: Callable[[str], str]
    bold: str
    superscript: str
    plus_minus: str = "±"


def render(comparison: Comparison, form: str = "text") -> str:
    if form not in FORMATS:
        raise InputError(f"There is no format {form!r}. Choose from {', '.join(FORMATS)}.")
    writers = {"text": _text, "markdown": _markdown, "latex": _latex, "csv": _csv, "json": _json}
    return writers[form](comparison)


def as_html(comparison: Comparison) -> str:
    markup = _Markup(html.escape, "<b>%s</b>", "<sup>%s</sup>")
    return html_table(_cells(comparison, markup), [*legend(comparison), *comparison.notes])


def escape_latex(text: str) -> str:
    return text.translate(_LATEX)


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def legend(comparison: Comparison, best: str = "Bold") -> list[str]:
    """The sentences that a reader needs beside the table."""
    split = f" ({comparison.split})" if comparison.split else ""
    lines = [f"Scores x100 on {comparison.images:,} images{split}, with 95% bootstrap intervals."]
    for size in sorted(set(comparison.samples.values())):
        titles = [comparison.titles[key] for key, of in comparison.samples.items() if of == size]
        lines.append(f"On a sample of {size:,} images: {', '.join(titles)}.")
    if _has_seeds(comparison):
        lines.append(
            "A row with several seeds gives their mean and standard deviation. "
            "Its interval and tests resample the seeds too."
        )
    if len(comparison.rows) > 1:
        lines.append(
            f"{best} marks the best score. Letters name the rows that a score beats "
            f"(paired randomisation test, Holm-corrected p < {LEVEL})."
        )
    lines.append("Distinct: different outputs.")
    if comparison.shuffled:
        title = comparison.titles[comparison.shuffled]
        lines[-1] += f" Shuffled: {title} with the outputs moved between images."
    if comparison.verbatim is not None:
        lines.append(f"{comparison.verbatim:.1%} of the references occur verbatim in training.")
    lines.append(f"Signature: {comparison.signature}, seed {comparison.seed}.")
    return list(map(printable, lines))


def _has_seeds(comparison: Comparison) -> bool:
    return any(len(row.results) > 1 for row in comparison.rows)


def _cells(comparison: Comparison, markup: _Markup) -> list[list[str]]:
    """The header and the rows."""
    rows = comparison.rows
    letters = {row.label: _letter(position) for position, row in enumerate(rows)}

    def cell(row: Row, key: str) -> str:
        if (estimate := row.scores.get(key)) is None:
            return "-"
        values = [other.scores[key].value for other in rows if key in other.scores]
        text = points(estimate.value)
        if len(values) > 1 and text == points(max(values)):
            text = markup.bold % text
        if estimate.deviation is not None:
            text += f" {markup.plus_minus} {points(estimate.deviation)}"
        beaten = ",".join(mark for label, mark in letters.items() if label in estimate.beats)
        marks = markup.superscript % beaten if beaten else ""
        return f"{text} ({', '.join(map(points, estimate.interval))}){marks}"

    def name(text: str) -> str:
        return markup.escape(printable(" ".join(text.split())))

    columns = [["", *letters.values()], ["Run", *map(name, letters)]]
    for key, title in comparison.titles.items():
        columns.append([name(title), *(cell(row, key) for row in rows)])
    if _has_seeds(comparison):
        columns.append(["Seeds", *(str(len(row.results) or 1) for row in rows)])
    columns.append(["Distinct", *(f"{row.distinct:,}" for row in rows)])
    if comparison.shuffled:
        columns.append(["Shuffled", *(points(row.shuffled) for row in rows)])
    return list(map(list, zip(*columns, strict=True)))


def _letter(position: int) -> str:
    """a to z, and then aa, ab and so on."""
    rounds, rest = divmod(position, len(ascii_lowercase))
    return (_letter(rounds - 1) if rounds else "") + ascii_lowercase[rest]


def _text(comparison: Comparison) -> str:
    """The table for a terminal, in blocks of a few scores that each repeat the labels."""
    table = _cells(comparison, _Markup(str, "%s*", " %s", "+-"))
    starts = range(2, 2 + len(comparison.titles), _COLUMNS_IN_A_TERMINAL)
    blocks = [
        aligned([row[:2] + row[start:end] for row in table])
        for start, end in zip(starts, [*starts[1:], None], strict=True)
    ]
    return "\n\n".join([*blocks, "\n".join(legend(comparison, "A star"))])


def _markdown(comparison: Comparison) -> str:
    header, *rows = padded(_cells(comparison, _Markup(escape_markdown, "**%s**", "<sup>%s</sup>")))
    lines = [f"| {' | '.join(row)} |" for row in (header, ["-" * len(c) for c in header], *rows)]
    return "\n".join([*lines, "", *map(escape_markdown, legend(comparison))])


def _latex(comparison: Comparison) -> str:
    table = padded(_cells(comparison, _Markup(escape_latex, r"\textbf{%s}", "$^{%s}$", r"$\pm$")))
    header, *rows = (f"    {' & '.join(row)} \\\\" for row in table)
    return "\n".join(
        [
            r"\begin{table}",
            r"  \centering",
            rf"  \begin{{tabular}}{{{'l' * len(table[0])}}}",
            r"    \hline",
            header,
            r"    \hline",
            *rows,
            r"    \hline",
            r"  \end{tabular}",
            rf"  \caption{{{escape_latex(' '.join(legend(comparison)))}}}",
            r"\end{table}",
        ]
    )


def _csv(comparison: Comparison) -> str:
    records = comparison.records()
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [spreadsheet_cell(printable(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in (records[0], *map(dict.values, records))
    )
    return text.getvalue().removesuffix("\n")


def _json(comparison: Comparison) -> str:
    figures = asdict(replace(comparison, columns={}, ids={}))
    del figures["columns"], figures["ids"]
    return json.dumps(figures, indent=2)
