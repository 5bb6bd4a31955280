"""Several systems, scored on the same references, with intervals, tests and controls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from evaluator.comparison import runs
from evaluator.comparison.contenders import Contender, tabulate
from evaluator.comparison.entries import Sources, read_entries, systems
from evaluator.comparison.table import Comparison as Comparison
from evaluator.comparison.table import Row as Row
from evaluator.comparison.wanted import Wanted
from evaluator.errors import InputError
from evaluator.formats.caption_files import Captions, as_captions
from evaluator.metrics.base import MetricOptions
from evaluator.metrics.choosing import (
    Asked,
    Models,
    edition_notes,
)
from evaluator.metrics.controls import verbatim_share
from evaluator.metrics.imported import ScoreTable, campaign_means, imported_scores, read_score_table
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
    scores: ScoreTable | Sequence[ScoreTable] = (),
    over_seeds: bool = True,
    as_stored: bool = False,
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
        as_stored: Take METEOR where a run has it, and start no Java for the rest.

    The other arguments are those of `score`.
    """
    entries = read_entries(results)
    folders = [entry.run for entry in entries if entry.run]
    split = split or runs.common_split(folders)
    meteor = meteor and not as_stored
    given = MetricOptions(edition, text, None, meteor, layer=layer, precision=precision)
    records = [entry.run.record if entry.run else None for entry in entries]
    wanted = Wanted(metric, records, split, given, models)

    named = None
    if references is not None:
        named = as_captions(
            references,
            "references",
            split,
            concepts=wanted.task == "concepts",
            column=reference_column,
            id_column=reference_id_column,
            by_position=by_position,
        )
    truth, authority = runs.common_references(named, folders, split or "")
    contenders = []
    for entry in entries:
        if entry.run:
            run = RunSplit(entry.run, split or "", truth)
            # Stored scores rest on the run's own training reports.
            stores = [run.store] if training is None else []
            contenders.append(Contender(run.pairs, entry.position, stores, run))
        else:
            reading = (wanted.metrics, split, column, id_column, by_position)
            pairs = paired(entry.captions, truth, authority, *reading)
            contenders.append(Contender(pairs.by_id(), entry.position))

    rows = systems(entries, over_seeds)
    table = {label: [contenders[e.position] for e in group] for label, group in rows.items()}
    splits = (contender.run for contender in contenders if contender.run)
    first = max(splits, key=lambda run: run.result.record.control_score(run.split), default=None)
    if first and CONSTANT not in table:
        stores = [store for contender in contenders for store in contender.stores]
        table[CONSTANT] = [Contender(first.constant, None, stores)]
    reports: list[str] | None
    verbatim: float | None
    if first and training is None:
        reports, verbatim = first.training, first.in_training()
    else:
        training = own_training(references, text) if training is None else training
        reports = None if training is None else training_reports(training)
        verbatim = None if reports is None else verbatim_share(truth.values(), reports)

    imported = _import(scores, contenders)
    everyone = [contender for members in table.values() for contender in members]
    views = None if images is None else find_images(images, contenders[0].pairs.ids)
    metrics = [each.trained_on(reports) for each in wanted.metrics]
    for contender in everyone:
        contender.pairs = replace(contender.pairs, images=views)
        for each in metrics:
            contender.score(each, as_stored)
    if wanted.reads_stored:
        _add_stored(everyone)
    for contender in everyone:
        contender.add(campaign_means(list(contender.scores.values()), wanted.options.edition))
    compared = tabulate(table, [*wanted.signatures(contenders), *imported], metrics, seed)

    names = sorted({of.metric for each in contenders for of in each.scores.values()})
    notes = [*edition_notes(names, wanted.options.edition, wanted.task), *compared.notes]
    notes += runs.run_notes({label: e.run.record for label, (e, *_) in rows.items() if e.run})
    return replace(compared, notes=tuple(notes), split=split, verbatim=verbatim)


def _import(
    tables: ScoreTable | Sequence[ScoreTable], contenders: Sequence[Contender]
) -> list[str]:
    """Give each contender its table of scores, and return their signatures."""
    several = list(tables) if isinstance(tables, list | tuple) else [cast(ScoreTable, tables)]
    if several and len(several) != len(contenders):
        raise InputError(
            f"There are {len(contenders)} results and {len(several)} tables of scores. "
            "Give --scores once for each result, in the same order."
        )
    for table, contender in zip(several, contenders, strict=False):
        columns, source = read_score_table(table)
        contender.add(imported_scores(columns, contender.pairs.ids, source))
    return [signature for contender in contenders for signature in contender.scores]


def _add_stored(contenders: Sequence[Contender]) -> None:
    """Give each run its stored scores, and the control those that any run stores for it."""
    controls = [contender for contender in contenders if contender.position is None]
    for contender in contenders:
        if run := contender.run:
            # The first is the selection metric, which has been scored under the options given.
            for metric in run.result.record.metrics[1:]:
                contender.add([run.recorded(metric)])
                for control in controls:
                    if metric.signature not in control.scores:
                        control.add([control.stored(metric.signature, control.pairs)])
