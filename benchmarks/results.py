"""A Markdown table of finished runs' test scores, with a column for each data set.

python -m benchmarks.results RUN_FOLDER...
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
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    print(table([submission_kit.read_result(folder).record for folder in sys.argv[1:]]))
