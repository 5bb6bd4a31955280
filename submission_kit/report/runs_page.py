"""The manual's page of runs, made from their definitions."""

from submission_kit.definitions.catalogue import Published, grouped
from submission_kit.definitions.graph import resolve_graph
from submission_kit.report.summary import published_scores

HEAD = """\
# Runs

`submission-kit runs --markdown` writes this page from `runs/`, and `submission-kit show RUN` prints
a run's settings. The scores are the papers' own, x100, and none has been re-measured; the kit's
are under [Results](results.md). The numbers in the last column point to the list under each table:
what the kit chose where a paper is silent, and where it departs from one.
"""


def runs_page() -> str:
    return "\n".join([HEAD, *(_section(title, names) for title, names in grouped().items())])


def _section(title: str, names: list[str]) -> str:
    lines = [f"## {title}", "", "| Run | Method | Published | Choices |", "|---|---|---|---|"]
    numbers: dict[str, int] = {}
    for name in names:
        graph = resolve_graph(name)
        definition = graph.root.definition
        notes = sorted(numbers.setdefault(line, len(numbers) + 1) for line in graph.departures)
        published = "<br>".join(map(_scores, definition.published))
        choices = ", ".join(map(str, notes))
        lines.append(f"| `{name}` | {definition.description} | {published} | {choices} |")
    lines += ["", *(f"{number}. {line}" for line, number in numbers.items())]
    return "\n".join(lines) + "\n"


def _scores(row: Published) -> str:
    where = ", ".join(filter(None, [row.split, row.text and f"`{row.text}` text"]))
    return f"{published_scores(row)} ({where}; {row.source})"
