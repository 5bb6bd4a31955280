"""From a run's per-image scores to the figures that its record holds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from evaluator.metrics.imported import campaign_means
from evaluator.metrics.scored import Scores, kept_apart
from evaluator.metrics.significance import LEVEL, by_case, intervals, paired_p_values
from evaluator.results.record import Controls, ConventionRecord, MetricRecord, Record
from evaluator.results.scores import RunSplit


class Reported(NamedTuple):
    """One metric's scores of one split: the run's own, and those of its controls."""

    own: Scores
    constant: Scores | None = None
    shuffled: Scores | None = None


# One metric's scores, by split.
Report = Mapping[str, Reported]


def stored_reports(
    record: Record, splits: Mapping[str, RunSplit], replaced_by: Sequence[Report]
) -> Iterator[Report]:
    """The scores that the run had before, unless they are stale or have just been replaced.

    A metric replaces one of the same name and title, as after an edit of a user's code.
    """
    newer = {_column(of.own): of.own.signature for new in replaced_by for of in new.values()}
    for metric in record.metrics[1:]:
        for name, split in splits.items():
            own = split.store.read(metric.signature, split.pairs)
            if own and newer.get(_column(own), own.signature) == own.signature:
                yield {name: Reported(own, split.store.read(metric.signature, split.constant))}


def with_scores(
    record: Record,
    splits: Mapping[str, RunSplit],
    reported: str,
    reports: Sequence[Report],
    conventions: dict[str, ConventionRecord],
    lacking: Mapping[str, str],
) -> Record:
    """`record`, with the figures of `reports`. The first is that of the selection metric."""
    reports = _merged(reports)
    everything = [*reports, *_means(reports, record.dataset.edition)]
    fullest = [
        max((of.own for of in report.values()), key=lambda own: len(own.measures))
        for report in everything
    ]
    outdated = {key for metric in record.metrics for key in metric.titles}
    scores = {
        name: {key: v for key, v in record.scores.get(name, {}).items() if key not in outdated}
        for name in splits
    }
    constants: dict[str, dict[str, float]] = {name: {} for name in splits}
    bounds: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    metrics = []
    for at, (own, shown) in enumerate(zip(fullest, kept_apart(fullest), strict=True)):
        keys = dict(zip(own.measures, shown.measures, strict=True))
        for name, (ours, constant, _) in everything[at].items():
            scores[name] |= {keys[key]: value for key, value in ours.values.items()}
            if constant and set(ours.ids) <= set(constant.ids):
                values = constant.on(ours.ids).values
                constants[name] |= {keys[key]: v for key, v in values.items() if key in keys}
            if name != "dev" or name == reported:
                cases = splits[name].cases
                found = intervals([by_case(of, ours.ids, cases) for of in ours.measures.values()])
                bounds[name].update(zip(map(keys.__getitem__, ours.measures), found, strict=True))
        images = {name: len(of.own.ids) for name, of in everything[at].items()}
        described = (dict(shown.titles), shown.main_key, images, own.notes, own.stand_in)
        metrics.append(MetricRecord(own.metric, own.signature, *described, at >= len(reports)))

    names = {metric.name for metric in metrics}
    return replace(
        record,
        main_score=metrics[0].main,
        reported_split=reported,
        scores=scores,
        signatures=dict.fromkeys(splits, metrics[0].signature),
        controls={
            name: _controls(reports[0][name], constants[name], split, tested=name in bounds)
            for name, split in splits.items()
        },
        metrics=metrics,
        lacking={name: why for name, why in record.lacking.items() if name not in names}
        | dict(lacking),
        intervals=dict(bounds),
        conventions=conventions,
    )


def _column(scores: Scores) -> tuple[str, str]:
    return scores.metric, scores.titles[scores.main_key]


def _merged(reports: Sequence[Report]) -> list[Report]:
    """One report for each signature, with the first scores that each split was given."""
    merged: dict[str, dict[str, Reported]] = defaultdict(dict)
    for report in reports:
        for name, of in report.items():
            merged[of.own.signature].setdefault(name, of)
    return list(merged.values())


def _means(reports: Sequence[Report], edition: int | None) -> list[Report]:
    means = []
    for name in reports[0]:
        parts = [report[name] for report in reports if name in report]
        blind = campaign_means([of.constant for of in parts if of.constant], edition)
        constants = {scores.signature: scores for scores in blind}
        for own in campaign_means([of.own for of in parts], edition):
            means.append({name: Reported(own, constants.get(own.signature))})
    return _merged(means)


def _controls(
    selection: Reported, constant: dict[str, float], split: RunSplit, tested: bool
) -> Controls:
    own, controls = selection.own, {"constant": selection.constant, "shuffled": selection.shuffled}

    def beats(control: Scores) -> bool:
        measures = [
            by_case(of.measures[own.main_key], of.ids, split.cases) for of in (own, control)
        ]
        return own.main > control.main and paired_p_values(measures)[0, 1] < LEVEL

    unbeaten = [name for name, of in controls.items() if tested and of and not beats(of)]
    assert selection.shuffled  # The selection metric is never costly.
    return Controls(constant, selection.shuffled.main, split.in_training(), tuple(unbeaten))
