"""A run's scores and controls as one table, for pandas and for notebooks."""

from html import escape

from evaluator.results.record import Record
from evaluator.text.alignment import html_table, points

_COUNTS = ("studies", "distinct")


def by_split(record: Record) -> dict[str, dict[str, float]]:
    """Each split's figures. `constant` and `shuffled` are in the run's main score."""
    rows = {}
    for split, made in record.outputs.items():
        size = record.dataset.sizes[split]
        row = {"studies": size, **record.scores.get(split, {})}
        if controls := record.controls.get(split):
            row["constant"] = controls.constant[record.main_score]
            row["shuffled"] = controls.shuffled
            row["in_training"] = controls.references_in_training
        row["distinct"] = made.distinct
        rows[split] = row if made.shared is None else row | {"shared": made.shared / size}
    return rows


def as_html(record: Record) -> str:
    rows = by_split(record)

    def cell(key: str, value: float | None) -> str:
        return f"{value:,}" if key in _COUNTS else points(value)

    keys = dict.fromkeys(key for row in rows.values() for key in row)
    table = [
        [escape(record.title(key)), *(cell(key, row.get(key)) for row in rows.values())]
        for key in keys
    ]
    legend = [f"{record.label} on {record.dataset.name}. Scores and shares are x100."]
    legend += ["This is a trial, whose scores mean nothing."] if record.trial else []
    if sampled := record.sampled:
        legend.append(f"Scored on a sample: {', '.join(sampled)}.")
    return html_table([["", *map(escape, rows)], *table], [*legend, *record.lacking.values()])
