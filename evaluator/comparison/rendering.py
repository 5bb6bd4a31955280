"""A comparison as text, Markdown, LaTeX or JSON."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from string import ascii_lowercase

from evaluator.choices import FORMATS, SCORE_TITLES
from evaluator.comparison.comparing import Comparison, Estimate
from evaluator.comparison.significance import LEVEL
from evaluator.errors import InputError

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


def render(comparison: Comparison, form: str = "text") -> str:
    if form not in FORMATS:
        raise InputError(f"There is no format {form!r}. Choose from {', '.join(FORMATS)}.")
    if form == "json":
        return json.dumps(asdict(comparison), indent=2)
    return {"text": _text, "markdown": _markdown, "latex": _latex}[form](comparison)


def escape_latex(text: str) -> str:
    return text.translate(_LATEX)


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def legend(comparison: Comparison) -> list[str]:
    """The sentences that a reader needs beside the table."""
    split = f" ({comparison.split})" if comparison.split else ""
    lines = [f"Scores x100 on {comparison.images:,} images{split}, with 95% bootstrap intervals."]
    if len(comparison.rows) > 1:
        lines.append(
            "Letters name the rows that a score beats "
            f"(paired randomisation test, Holm-corrected p < {LEVEL})."
        )
    lines.append(
        "Distinct: different outputs. "
        f"Shuffled: {SCORE_TITLES[comparison.main]} with the outputs moved between images."
    )
    if comparison.verbatim is not None:
        lines.append(f"{comparison.verbatim:.1%} of the references occur verbatim in training.")
    return [*lines, f"Signature: {comparison.signature}, seed {comparison.seed}."]


def _cells(
    comparison: Comparison, escape: Callable[[str], str], superscript: str
) -> list[list[str]]:
    """The header and the rows. `superscript` is a template for the letters after a score."""
    letters = {row.label: _letter(position) for position, row in enumerate(comparison.rows)}

    def cell(estimate: Estimate) -> str:
        low, high = estimate.interval
        beaten = ",".join(letters[label] for label in estimate.beats)
        marks = superscript % beaten if beaten else ""
        return f"{100 * estimate.value:.2f} ({100 * low:.2f}, {100 * high:.2f}){marks}"

    titles = [SCORE_TITLES[key] for key in comparison.rows[0].scores]
    return [["", "Run", *titles, "Distinct", "Shuffled"]] + [
        [
            letters[row.label],
            escape(" ".join(row.label.split())),
            *map(cell, row.scores.values()),
            f"{row.distinct:,}",
            f"{100 * row.shuffled:.2f}",
        ]
        for row in comparison.rows
    ]


def _letter(position: int) -> str:
    """a to z, and then aa, ab and so on."""
    rounds, rest = divmod(position, len(ascii_lowercase))
    return (_letter(rounds - 1) if rounds else "") + ascii_lowercase[rest]


def _padded(table: list[list[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in table]


def _text(comparison: Comparison) -> str:
    lines = ["  ".join(row).rstrip() for row in _padded(_cells(comparison, str, " %s"))]
    return "\n".join([*lines, "", *legend(comparison)])


def _markdown(comparison: Comparison) -> str:
    header, *rows = _padded(_cells(comparison, escape_markdown, "<sup>%s</sup>"))
    lines = [f"| {' | '.join(row)} |" for row in (header, ["-" * len(c) for c in header], *rows)]
    return "\n".join([*lines, "", *map(escape_markdown, legend(comparison))])


def _latex(comparison: Comparison) -> str:
    table = _padded(_cells(comparison, escape_latex, "$^{%s}$"))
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
