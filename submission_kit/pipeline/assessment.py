"""Scoring a run from its folder alone, with the controls that say what the scores are worth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from evaluator.comparison.entries import without_folders
from evaluator.editions import EDITIONS
from evaluator.metrics.base import Metric, MetricOptions, MetricUnavailable
from evaluator.metrics.choosing import Asked, Models, choose_metrics
from evaluator.metrics.controls import main_score, shuffled
from evaluator.metrics.scored import Pairs, Scores, score_pairs
from evaluator.results.record import ConventionRecord, Record, Result
from evaluator.results.recording import Report, Reported, stored_reports, with_scores
from evaluator.results.scores import RunSplit, scored_splits, selection_metric
from submission_kit.pipeline.outputs import images_of
from submission_kit.progress import note

# What one costly metric may take in a run, for all its splits and for the constant control.
SECONDS_PER_COSTLY_METRIC = 100
SMALLEST_SAMPLE = 20


@dataclass
class Reporting:
    """The metrics that runs are reported in, besides the one that each was selected by.

    Keep one for all the runs of a command, so that a missing model is waited for only once.

    Attributes:
        metric: By default, those of the data set's edition.
        models, layer, precision: As for `evaluator.score`.
        edition: The year whose rules these metrics follow. By default, the data set's.
        sampled: A costly metric scores only a sample.
        unavailable: The metrics that are not tried again, each with the reason.
        failures: Why any metric was left out of a run.
    """

    metric: Asked = None
    models: Models | None = None
    layer: int | None = None
    precision: str = "float32"
    edition: int | None = None
    sampled: bool = True
    unavailable: dict[str, str] = field(default_factory=dict, init=False)
    failures: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        # A mistaken name must not cost the hours of a run.
        choose_metrics(self.metric, MetricOptions(), self.models)

    @property
    def is_default(self) -> bool:
        """No metric was asked for, so a stored result needs nothing more."""
        return not (self.metric or self.models)

    def assess(
        self, result: Result, data: Path | None = None, imported: Sequence[Report] = ()
    ) -> Record:
        """Store the scores that the folder lacks, and return its record with all that it has.

        Args:
            data: The data set's folder, if a metric needs the images and the record would not
                lead to them.
            imported: Scores from elsewhere, which the folder stores already.
        """
        record, splits = result.record, scored_splits(result)
        reported = next((split for split in ("val", "test") if split in splits), "dev")
        scoring = _Scoring(result, splits, reported, self.sampled, data)
        selection = selection_metric(record).trained_on(splits[reported].training)
        reports = [scoring.report(selection)]
        conventions = scoring.conventions(selection, reports[0][reported].own)

        waiting, lacking = self._metrics(record), {}
        while waiting:
            metric = waiting.pop(0).trained_on(splits[reported].training)  # One model at a time.
            if metric.task != record.task:
                self._report(
                    f"{metric.name} cannot score {record.task}, which {record.label} writes."
                )
                continue
            if metric.name not in self.unavailable:
                try:
                    if metric.signature != selection.signature:
                        reports.append(scoring.report(metric))
                except MetricUnavailable as reason:
                    self.unavailable[metric.name] = str(reason)
                    self._report(str(reason))
            if metric.name in self.unavailable:
                lacking[metric.name] = _cause(self.unavailable[metric.name])
        reports += imported
        reports += stored_reports(record, splits, replaced_by=reports)
        return with_scores(record, splits, reported, reports, conventions, lacking)

    def _report(self, failure: str) -> None:
        self.failures.append(failure)
        if self.sampled:  # `rescore` ends with the failures as its error.
            note(failure)

    def _metrics(self, record: Record) -> list[Metric]:
        year = self.edition or record.dataset.edition
        options = MetricOptions(year, record.text, layer=self.layer, precision=self.precision)
        names = self.metric
        if not names and year and record.task == "captions" and not record.trial:
            names = EDITIONS[year].metrics
        return choose_metrics(names, options, self.models)


@dataclass(frozen=True)
class _Scoring:
    """Scores the splits of one run, and stores each score as soon as it has it."""

    result: Result
    splits: Mapping[str, RunSplit]
    reported: str
    sampled: bool
    data: Path | None

    def report(self, metric: Metric) -> Report:
        # The score of `dev`, which the run was tuned on, is not worth a costly metric's time.
        names = [n for n in self.splits if not metric.costly or n != "dev" or n == self.reported]
        views = images_of(self.result, self.data) if metric.needs_images else None
        # METEOR takes seconds to start, so it is kept for the figures that go into a paper.
        quick = metric.with_options(meteor=False) if metric.conventions else metric
        report = {}
        for name in names:
            split = self.splits[name]
            images = [views[image] for image in split.pairs.ids] if views else None
            own, constant = (replace(of, images=images) for of in (split.pairs, split.constant))
            rows = None
            if metric.costly and self.sampled:
                rows = _sample(metric, own.references, SECONDS_PER_COSTLY_METRIC / len(names) / 2)
            is_published = name == self.reported and not self.result.record.trial
            report[name] = Reported(
                _stored(metric if is_published else quick, own, split, rows),
                _stored(quick, constant, split, rows),
                None if metric.costly else _stored_main(quick, shuffled(own), split),
            )
        return report

    def conventions(self, metric: Metric, own: Scores) -> dict[str, ConventionRecord]:
        """The reported split under each text convention that the metric offers."""
        split, records = self.splits[self.reported], {}
        for text in metric.conventions:
            under = metric.with_options(text=text, meteor=metric.is_complete(own.measures))
            ours = _stored(under, split.pairs, split)
            constant = _stored(under.with_options(meteor=False), split.constant, split)
            records[text] = ConventionRecord(ours.values, constant.values, ours.signature)
        return records


def _cause(message: str) -> str:
    """A message without its remedy, which names this machine's folders."""
    return without_folders(message.split(". ")[0].removesuffix(".")) + "."


def _sample(metric: Metric, references: Sequence[str], seconds: float) -> list[int] | None:
    """The rows that fit the time, or None for all. They depend on the references alone."""
    order = np.random.default_rng(0).permutation(len(references)).tolist()
    size = max(SMALLEST_SAMPLE, metric.affordable([references[row] for row in order], seconds))
    return sorted(order[:size]) if size < len(references) else None


def _stored(
    metric: Metric, pairs: Pairs, split: RunSplit, rows: Sequence[int] | None = None
) -> Scores:
    scores = split.store.find(metric, pairs)
    if scores is None or len(scores.ids) < len(rows or pairs.ids):
        scores = score_pairs(metric, pairs, rows)
        split.store.write(scores, pairs)
    return scores


def _stored_main(metric: Metric, pairs: Pairs, split: RunSplit) -> Scores:
    scores = split.store.read(metric.signature, pairs)
    if scores is None:
        scores = main_score(metric, pairs)
        split.store.write(scores, pairs)
    return scores
