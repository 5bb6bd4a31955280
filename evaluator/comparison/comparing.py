"""Several systems, scored on the same references, with intervals, tests and controls."""

from collections.abc import Sequence
from dataclasses import replace

from evaluator.comparison import runs
from evaluator.comparison.contenders import Contender, tabulate
from evaluator.comparison.controls import verbatim_share
from evaluator.comparison.entries import Sources, read_entries, systems
from evaluator.comparison.table import Comparison as Comparison
from evaluator.comparison.table import Row as Row
from evaluator.editions import EDITIONS
from evaluator.errors import InputError
from evaluator.formats.caption_files import Captions, as_captions
from evaluator.metrics.base import Metric, MetricOptions
from evaluator.metrics.choosing import (
    Asked,
    Models,
    cheap_metric,
    check_together,
    choose_metrics,
    edition_notes,
    listed,
)
from evaluator.metrics.imported import ScoreTable, campaign_means, imported_scores, read_score_table
from evaluator.metrics.registry import BUILT_IN, can_find, unknown_metric
from evaluator.results.scores import RunSplit
from evaluator.scoring import Column, ImageSource, find_images, own_training, paired
from evaluator.text.conventions import Training, training_reports

CONSTANT = "constant"


def compare(
    results: Sources,
    references: Captions | None = None,
    metric: Asked = None,
    text: str | None = None,
    *,
    split: str | None = None,
    training: Training | None = None,
    meteor: bool = True,
    seed: int = 0,
    edition: int | None = None,
    models: Models | None = None,
    layer: int | None = None,
    precision: str = "float32",
    images: ImageSource | None = None,
    scores: Sequence[ScoreTable] = (),
    over_seeds: bool = True,
    column: Column = None,
    id_column: Column = None,
    reference_column: Column = None,
    reference_id_column: Column = None,
    by_position: bool = False,
) -> Comparison:
    """Compare finished runs, plain predictions, or both. A single one gets its interval.

    Runs bring their own references, split, edition, metrics and training captions, and a row for
    the best constant caption. Their folders are only read.

    Args:
        results: Run folders, or anything that `score` takes as predictions. A mapping names the
            rows, and a list under one name holds the seeds of one system.
        seed: Seeds the resampling.
        scores: Per-image scores from elsewhere: one table for each result, in their order.
        over_seeds: Runs that differ only in their seeds share a row.

    The other arguments are those of `score`.
    """
    entries = read_entries(results)
    folders = [entry.run for entry in entries if entry.run]
    records = [run.record for run in folders]
    task = runs.common_task(records)
    split = split or runs.common_split(folders)
    years = [record.dataset.edition for record in records if record.dataset.edition]
    year = edition or runs.agreed(years, "--edition")
    keeps_rules = all(edition in (None, record.dataset.edition) for record in records)

    # A stored metric is used as it is, unless an option asks for another form of it.
    asked = listed(metric)
    as_stored = len(folders) == len(entries) and keeps_rules
    as_stored = as_stored and layer is None and precision == "float32"

    def stored(name: str) -> str | None:
        is_free = as_stored and name not in BUILT_IN and name not in (models or {})
        return runs.stored_by_all(records, name, split or "") if is_free else None

    def needs_work(name: str | Metric) -> bool:
        return isinstance(name, Metric) or (not stored(name) and can_find(name))

    wanted = list(asked)
    if not asked or not all(isinstance(name, Metric) or can_find(name) for name in asked):
        by_edition = edition and task in (None, "captions")
        wanted += [(None if by_edition else runs.common_metric(records)) or cheap_metric(edition)]
    given = MetricOptions(year, text, None, meteor, layer=layer, precision=precision)
    options = replace(given, text=text or runs.agreed((r.text for r in records), "--text"))
    computed = [name for name in listed(wanted) if needs_work(name)]
    metrics = choose_metrics(computed, options, models)
    check_together(metrics, given, task)
    task = task or metrics[0].task

    named = None
    if references is not None:
        named = as_captions(
            references,
            "references",
            split,
            concepts=task == "concepts",
            column=reference_column,
            id_column=reference_id_column,
            by_position=by_position,
        )
    truth, authority = runs.common_references(named, folders, split or "")
    parts = {e.position: RunSplit(e.run, split or "", truth) for e in entries if e.run}
    first = next(iter(parts.values()), None)
    # Stored scores rest on the run's own training reports.
    stores = {at: [part.store] if training is None else [] for at, part in parts.items()}
    if training is None and not first:
        training = own_training(references, options.text)
    reports = None if training is None else training_reports(training)
    metrics = [each.trained_on(reports or (first and first.training)) for each in metrics]

    contenders = []
    for entry in entries:
        if entry.run:
            pairs = parts[entry.position].pairs
        else:
            reading = (metrics, split, column, id_column, by_position)
            pairs = paired(entry.captions, truth, authority, *reading).by_id()
        contenders.append(Contender(pairs, entry.position, stores.get(entry.position, ())))
    rows = systems(entries, over_seeds)
    table = {label: [contenders[e.position] for e in group] for label, group in rows.items()}
    if first and CONSTANT not in table:
        everywhere = [store for each in stores.values() for store in each]
        table[CONSTANT] = [Contender(first.constant, None, everywhere)]
    everyone = [contender for members in table.values() for contender in members]

    imported = _imported(scores, contenders)
    views = None if images is None else find_images(images, contenders[0].pairs.ids)
    for contender in everyone:
        contender.pairs = replace(contender.pairs, images=views)
        for each in metrics:
            contender.score(each)
    if keeps_rules and not (asked and all(map(needs_work, asked))):
        _add_stored(parts, contenders, table.get(CONSTANT, [])[:1])
    for contender in everyone:
        contender.add(campaign_means(list(contender.scores.values()), year))

    if asked:
        fresh = dict(zip(computed, (each.signature for each in metrics), strict=False))
        signatures = [
            fresh.get(name) or stored(str(name)) or _held(str(name), contenders) for name in asked
        ]
        signatures += [each.signature for each in metrics[len(computed) :]] + imported
    else:
        signatures = _everything(contenders, year)
    compared = tabulate(table, list(dict.fromkeys(signatures)), metrics, seed)

    shown = {of.metric for each in contenders for of in each.scores.values()}
    notes = edition_notes(sorted(shown), year, task) + list(compared.notes)
    notes += runs.run_notes({label: e.run.record for label, (e, *_) in rows.items() if e.run})
    verbatim = None if reports is None else verbatim_share(truth.values(), reports)
    verbatim = first.in_training() if first and reports is None else verbatim
    return replace(compared, notes=tuple(notes), split=split, verbatim=verbatim)


def _imported(tables: Sequence[ScoreTable], contenders: Sequence[Contender]) -> list[str]:
    """Give each contender its table of scores, and return their signatures."""
    if not isinstance(tables, list | tuple):
        tables = [tables]  # type: ignore[list-item]
    if tables and len(tables) != len(contenders):
        raise InputError(
            f"There are {len(contenders)} results and {len(tables)} tables of scores. "
            "Give --scores once for each result, in the same order."
        )
    for table, contender in zip(tables, contenders, strict=False):
        columns, source = read_score_table(table)
        contender.add(imported_scores(columns, contender.pairs.ids, source))
    return [signature for contender in contenders for signature in contender.scores]


def _add_stored(
    parts: dict[int, RunSplit], contenders: Sequence[Contender], controls: Sequence[Contender]
) -> None:
    for position, part in parts.items():
        contender = contenders[position]
        # The first is the selection metric, which has been scored under the options given.
        for metric in part.result.record.metrics[1:]:
            if metric.signature not in contender.scores:
                contender.add([part.recorded(metric)])
                for control in controls:
                    control.add([control.stored(metric.signature, control.pairs)])


def _held(name: str, contenders: Sequence[Contender]) -> str:
    """The signature of a stored or imported metric that every result must have."""
    for signature, scores in contenders[0].scores.items():
        if scores.metric == name and all(signature in other.scores for other in contenders):
            return signature
    if any(of.metric == name for each in contenders for of in each.scores.values()):
        raise InputError(f"Not all of these have the same {name} scores. Add them with `rescore`.")
    raise unknown_metric(name)


def _everything(contenders: Sequence[Contender], year: int | None) -> list[str]:
    """Every signature. The campaign's ranking score comes first if all have it."""
    names = {key: of.metric for each in contenders for key, of in each.scores.items()}
    ranking = ("overall", *(EDITIONS[year].model_metrics[:1] if year else ()))
    shared = [key for key in names if all(key in each.scores for each in contenders)]
    return [key for name in ranking for key in shared if names[key] == name][:1] + list(names)
