"""A Markdown table of finished runs' test scores, with a column for each data set.

    python -m benchmarks.results [--controls] RUN_FOLDER...

With `--controls` there is a row for each folder, with its validation score and its controls.
"""

import sys

import submission_kit
from evaluator.results.record import Record


def cell(record: Record) -> str:
    low, high = record.intervals["test"][record.main_score]
    return (
        f"{100 * record.scores['test'][record.main_score]:.1f} ({100 * low:.1f}-{100 * high:.1f})"
    )


def table(records: list[Record]) -> str:
    cells = {(record.label, record.dataset.name): cell(record) for record in records}
    labels, datasets = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    rows = [["Run", *datasets], ["---"] * (1 + len(datasets))]
    rows += [[f"`{run}`", *(cells.get((run, name), "") for name in datasets)] for run in labels]
    return markdown(rows)


def with_controls(records: list[Record]) -> str:
    rows = [["Run", "Data set", "Val", "Test", "Constant", "Shuffled"], ["---"] * 6]
    for record in records:
        main, controls = record.main_score, record.controls["test"]
        scores = [record.scores[split][main] for split in (record.reported_split, "test")]
        figures = (f"{100 * n:.1f}" for n in (*scores, controls.constant[main], controls.shuffled))
        rows.append([f"`{record.label}`", record.dataset.name, *figures])
    return markdown(rows)


def markdown(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    layout = with_controls if "--controls" in sys.argv else table
    folders = [argument for argument in sys.argv[1:] if argument != "--controls"]
    print(layout([submission_kit.read_result(folder).record for folder in folders]))
