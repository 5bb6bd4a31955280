"""The tables that end a run."""

from collections.abc import Sequence

from evaluator.choices import NOT_FOR_READING, SCORE_TITLES
from evaluator.results.leaderboard import Leaderboard, leaderboard_for
from evaluator.results.record import Published, Record, Result
from evaluator.text.alignment import aligned
from evaluator.text.alignment import points as points
from evaluator.text.inert import printable

TITLES = SCORE_TITLES | {"next_word_accuracy": "Next word"}
TRIAL = "A trial, with random weights and a few studies: it shows that the run works, no more."
CONTROLS = {"constant": "the constant", "shuffled": "its own outputs, shuffled"}
SHARED = "Shared: studies whose case, or whose very image, the run could learn from."


def summary(result: Result) -> str:
    record, board = result.record, leaderboard_for(result.record)
    heading = f"{record.label} on {record.dataset.name}, {record.dataset.split}"
    blocks = ["\n".join([heading, *record.dataset.files]), _table(_split_rows(record))]
    if record.conventions:
        blocks.append(_table(_convention_rows(record)))
    if keys := _further_keys(record, board):
        blocks.append(_table(_score_rows(record, keys, board)))

    lines = [f"Signature: {record.signatures[record.reported_split]}"]
    lines += [f"           {metric.signature}" for metric in record.metrics[1:] if not metric.mean]
    if accuracy := record.scores[record.reported_split].get("next_word_accuracy"):
        lines.append(f"Next-word accuracy on {record.reported_split}: {points(accuracy)}")
    lines += [_published_line(row, record) for row in record.published]
    if board:
        lines.append(
            f"The {board.year} columns are entries of that year's leaderboard. They were scored "
            "on another test set, and are not comparable."
        )
    lines += [TRIAL] if record.trial else _notes(record)
    if record.lacking:
        lines.append(
            f"This run lacks {', '.join(record.lacking)}. `rescore` can add metrics later."
        )
        lines += [f"  {reason}" for reason in record.lacking.values()]
    lines += [] if record.readable else [NOT_FOR_READING]
    files = [f"Files:  {result.folder}"]
    if record.upload:
        files.append(f"Upload: {result.folder / record.upload}")
    return printable("\n\n".join([*blocks, "\n".join(dict.fromkeys(lines)), "\n".join(files)]))


def published_scores(row: Published) -> str:
    return ", ".join(f"{TITLES.get(key, key)} {100 * value:g}" for key, value in row.scores.items())


def describe_published(row: Published) -> str:
    convention = f", {row.text} text" if row.text else ""
    return f"{published_scores(row)} on {row.dataset} {row.split}{convention} ({row.source})"


def _table(rows: Sequence[Sequence[str]]) -> str:
    return aligned(rows, left=1)


def _percent(share: float) -> str:
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def _split_name(split: str) -> str:
    return "dev (tuned on)" if split == "dev" else split


def _split_rows(record: Record) -> list[list[str]]:
    main, outputs = record.main_score, record.outputs.values()
    shares, falls_back = any(o.shared for o in outputs), any(o.fallbacks for o in outputs)
    rows = [["", "studies", record.title(main), "constant", "shuffled", "distinct", "in training"]]
    rows[0] += ["shared"] * shares + ["fallback"] * falls_back
    for split, made in record.outputs.items():
        size, controls = record.dataset.sizes[split], record.controls.get(split)
        rows.append(
            [
                _split_name(split),
                f"{size:,}",
                points(record.scores.get(split, {}).get(main)),
                points(controls.constant[main] if controls else None),
                points(controls.shuffled if controls else None),
                f"{made.distinct:,}",
                _percent(controls.references_in_training) if controls else "-",
                *[_percent((made.shared or 0) / size)] * shares,
                *[_percent(made.fallbacks / size)] * falls_back,
            ]
        )
    return rows


def _convention_rows(record: Record) -> list[list[str]]:
    keys = list(next(iter(record.conventions.values())).scores)
    rows = [[f"{record.reported_split}, by text", *map(record.title, keys)]]
    for name, under in record.conventions.items():
        rows.append([name, *(points(under.scores.get(key)) for key in keys)])
        rows.append(["  constant", *(points(under.constant.get(key)) for key in keys)])
    return rows


def _further_keys(record: Record, board: Leaderboard | None) -> list[str]:
    """The scores for a table of their own, which is left out if it would show nothing new."""
    metrics = record.metrics[1:] if record.conventions else record.metrics
    keys = [key for metric in metrics for key in metric.titles]
    return keys if board or keys != [record.main_score] else []


def _score_rows(record: Record, keys: Sequence[str], board: Leaderboard | None) -> list[list[str]]:
    """Each score with its interval, for every split but `dev`, unless that is all that has it."""
    entries = {f"{board.year} {name}": of for name, of in board.entries.items()} if board else {}
    metric_of = {key: metric for metric in record.metrics for key in metric.titles}
    is_sampled = bool(record.sampled)
    rows: list[list[str]] = []
    for split, scores in record.scores.items():
        shown = [key for key in keys if key in scores]
        if split not in record.intervals:
            shown = [key for key in shown if list(metric_of[key].images) == [split]]
        if shown:
            headings = ["score", "95% interval", "constant", *["studies"] * is_sampled, *entries]
            rows += [[""] * (1 + len(headings))] if rows else []
            rows.append([_split_name(split), *headings])
        for key in shown:
            interval = record.intervals.get(split, {}).get(key)
            rows.append(
                [
                    f"  {record.title(key)}",
                    points(scores[key]),
                    " to ".join(map(points, interval)) if interval else "-",
                    points(record.controls[split].constant.get(key)),
                    *[f"{metric_of[key].images[split]:,}"] * is_sampled,
                    *(points(entry.get(key)) for entry in entries.values()),
                ]
            )
    return rows


def _notes(record: Record) -> list[str]:
    from evaluator.metrics.choosing import edition_notes  # It imports NumPy.

    notes = [
        f"On {split}, this run is not significantly better than "
        f"{' or '.join(CONTROLS.get(name, name) for name in controls.unbeaten)}."
        for split, controls in record.controls.items()
        if controls.unbeaten
    ]
    if any(made.shared for made in record.outputs.values()):
        notes.append(SHARED)
    if sampled := record.sampled:
        notes.append(
            f"To save time, {' and '.join(sampled)} scored only a sample. "
            "`submission-kit rescore` scores every study."
        )
    if record.metrics and record.dataset.edition:
        names = [*(metric.name for metric in record.metrics), *record.lacking]
        notes += edition_notes(names, record.dataset.edition, record.task)
    notes += [note for metric in record.metrics for note in metric.notes]
    return [*notes, *record.dataset.notes, *record.notes]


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
    gap = 100 * (ours[main] - row.scores[main])
    return f"{line}; this run's {record.title(main)} is {gap:+.2f}"
