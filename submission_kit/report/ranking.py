"""What is printed after several runs: their spread over seeds, and their ranking."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evaluator.comparison.comparing import compare
from evaluator.comparison.rendering import render
from evaluator.comparison.runs import comparable
from evaluator.results.record import Record, Result
from evaluator.text.alignment import aligned, points
from evaluator.text.inert import printable

RANKED_ON_TEST = (
    "Test is all that these runs share, and a run that is chosen on it scores too high there. "
    "To rank them on val, give them one --split and one --split-seed."
)
DIFFERENT_SPLITS = (
    "These runs were scored on different studies, so no one ranking holds them all. "
    "Give them one --split and one --split-seed."
)


def ranking(results: Sequence[Result]) -> str:
    """The tables as text. It is empty if no two runs are seeds of a system or share references."""
    results = list({result.folder.resolve(): result for result in results}.values())
    alike = defaultdict(list)
    for result in results:
        if not (record := result.record).trial:
            alike[record.dataset.name, record.task, record.metric, record.text].append(result)
    blocks = list(_over_seeds([result.record for result in results]))
    for members in alike.values():
        groups = comparable(members)
        blocks += [_best_first(group) for group in groups if group[1:]]
        if groups[1:] and len({result.record.system for result in members}) > 1:
            blocks.append(DIFFERENT_SPLITS)
    return "\n\n".join(blocks)


def _best_first(results: Sequence[Result]) -> str:
    """Each metric's main score. The runs' own tables have given the others."""
    compared, record = compare(results, as_stored=True), results[0].record
    mains = {compared.main, *(of.main for result in results for of in result.record.metrics)}
    titles = {
        key: title for key, title in compared.titles.items() if key in mains | {compared.shuffled}
    }
    samples = {key: size for key, size in compared.samples.items() if key in titles}
    table = render(replace(compared, titles=titles, samples=samples).ranked())
    if any(result.record.reported_split != compared.split for result in results):
        table += f"\n{RANKED_ON_TEST}"
    return f"Ranking of {record.task} on {printable(record.dataset.name)}\n\n{table}"


def _over_seeds(records: Sequence[Record]) -> Iterator[str]:
    """For each system with several seeds, the mean and deviation of its main score by split."""
    systems = defaultdict(list)
    for record in records:
        systems[record.system].append(record)
    for seeds in (seeds for seeds in systems.values() if len(seeds) > 1):
        first, main = seeds[0], seeds[0].main_score
        rows = [[f"{first.system_label} over {len(seeds)} seeds", first.title(main), "deviation"]]
        for split in first.scores:
            values = [record.scores[split][main] for record in seeds]
            rows.append([split, points(statistics.mean(values)), points(statistics.stdev(values))])
        yield aligned(rows, left=1)
