"""The small table that ends a run."""

import statistics
from collections.abc import Sequence

from evaluator.choices import NOT_FOR_READING, SCORE_TITLES
from evaluator.results.record import Record, Result
from submission_kit.definitions.catalogue import Published

TITLES = SCORE_TITLES | {"next_word_accuracy": "Next word"}
TRIAL = "A trial, with random weights and a few studies: it shows that the run works, no more."


def points(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.2f}"


def summary(result: Result) -> str:
    record = result.record
    blocks = [
        f"{record.label} on {record.dataset.name}, {record.dataset.split}",
        _aligned(_split_rows(record)),
    ]
    if record.conventions:
        blocks.append(_aligned(_convention_rows(record)))
    lines = [f"Signature: {record.signatures[record.reported_split]}"]
    if accuracy := record.scores[record.reported_split].get("next_word_accuracy"):
        lines.append(f"Next-word accuracy on {record.reported_split}: {points(accuracy)}")
    lines += [_published_line(row, record) for row in record.published]
    lines += [TRIAL] if record.trial else [*record.dataset.notes, *record.notes]
    lines += [] if record.readable else [NOT_FOR_READING]
    blocks.append("\n".join(lines))
    files = [f"Files:  {result.folder}"]
    if record.upload:
        files.append(f"Upload: {result.folder / record.upload}")
    return "\n\n".join([*blocks, "\n".join(files)])


def over_seeds(records: Sequence[Record]) -> str:
    """The mean and the sample standard deviation of one run's main score."""
    first = records[0]
    rows = [[f"{first.run} over {len(records)} seeds", TITLES[first.main_score], "deviation"]]
    for split in first.scores:
        values = [record.scores[split][first.main_score] for record in records]
        rows.append([split, points(statistics.mean(values)), points(statistics.stdev(values))])
    return _aligned(rows)


def published_scores(row: Published) -> str:
    return ", ".join(f"{TITLES[key]} {100 * value:g}" for key, value in row.scores.items())


def describe_published(row: Published) -> str:
    convention = f", {row.text} text" if row.text else ""
    return f"{published_scores(row)} on {row.dataset} {row.split}{convention} ({row.source})"


def _split_rows(record: Record) -> list[list[str]]:
    main, fell_back = record.main_score, any(made.fallbacks for made in record.outputs.values())
    rows = [["", "studies", TITLES[main], "constant", "shuffled", "distinct", "in training"]]
    rows[0] += ["fallback"] if fell_back else []
    for split, made in record.outputs.items():
        size, controls = record.dataset.sizes[split], record.controls.get(split)
        rows.append(
            [
                "dev (tuned on)" if split == "dev" else split,
                f"{size:,}",
                points(record.scores.get(split, {}).get(main)),
                points(controls.constant[main] if controls else None),
                points(controls.shuffled if controls else None),
                f"{made.distinct:,}",
                f"{controls.references_in_training:.0%}" if controls else "-",
                *([f"{made.fallbacks / size:.0%}"] if fell_back else []),
            ]
        )
    return rows


def _convention_rows(record: Record) -> list[list[str]]:
    keys = list(next(iter(record.conventions.values())).scores)
    rows = [[f"{record.reported_split}, by text", *(TITLES[key] for key in keys)]]
    for name, under in record.conventions.items():
        rows.append([name, *(points(under.scores.get(key)) for key in keys)])
        rows.append(["  constant", *(points(under.constant.get(key)) for key in keys)])
    return rows


def _published_line(row: Published, record: Record) -> str:
    line = f"Published: {describe_published(row)}"
    if record.trial or row.dataset != record.dataset.published_as:
        return f"{line}; other data, not comparable"
    ours = record.scores.get(row.split, {})
    if row.text:
        reported = row.split == record.reported_split and row.text in record.conventions
        ours = record.conventions[row.text].scores if reported else {}
    main = record.main_score
    if main not in ours or main not in row.scores:
        return line
    return f"{line}; this run's {TITLES[main]} is {100 * (ours[main] - row.scores[main]):+.2f}"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )
