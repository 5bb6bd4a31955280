"""Paired texts, and the scores that a metric gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from itertools import count
from math import isnan
from typing import TYPE_CHECKING

import numpy as np

from evaluator.errors import InputError
from evaluator.metrics.base import Images, Metric
from evaluator.metrics.measure import Measure
from evaluator.text.alignment import html_table, points

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Pairs:
    """A candidate and a reference for each id.

    Attributes:
        images: Each id's image files, for a metric that needs them.
        manual: The organisers' manual labels, where there are any.
    """

    ids: tuple[str, ...]
    candidates: Sequence[str]
    references: Sequence[str]
    images: Images | None = None
    manual: Sequence[str] | None = None

    def at(self, rows: Sequence[int]) -> Pairs:
        return Pairs(
            tuple(self.ids[row] for row in rows),
            [self.candidates[row] for row in rows],
            [self.references[row] for row in rows],
            self.images and [self.images[row] for row in rows],
            self.manual and [self.manual[row] for row in rows],
        )

    def by_id(self) -> Pairs:
        """Sorted by id, so that the order of a file's rows decides no resampling."""
        return self.at(sorted(range(len(self.ids)), key=self.ids.__getitem__))


@dataclass(frozen=True)
class Scores:
    """Scores on a 0-1 scale. Two are comparable only if their signatures and references match.

    Attributes:
        titles: The title of each key of `measures`.
        main_key: The key of the score that ranks runs.
        stand_in: Another model took the place of the metric's own.
    """

    metric: str
    signature: str
    ids: tuple[str, ...]
    measures: Mapping[str, Measure]
    titles: Mapping[str, str]
    main_key: str
    notes: tuple[str, ...] = ()
    stand_in: bool = False

    @cached_property
    def values(self) -> dict[str, float]:
        return {key: measure.value for key, measure in self.measures.items()}

    @cached_property
    def per_image(self) -> dict[str, np.ndarray]:
        """In the order of `ids`. NaN marks an image that the metric leaves out."""
        return {key: measure.per_image for key, measure in self.measures.items()}

    @property
    def main(self) -> float:
        """The score that ranks runs under this metric, or under the first of several."""
        return self.values[self.main_key]

    def by_id(self) -> dict[str, dict[str, float | None]]:
        """Each image's scores as plain numbers, with None where the metric leaves it out."""
        columns = {key: scores.tolist() for key, scores in self.per_image.items()}
        return {
            image: {key: None if isnan(of[row]) else of[row] for key, of in columns.items()}
            for row, image in enumerate(self.ids)
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each image and a column for each score."""
        import pandas as pd

        return pd.DataFrame(self.per_image, index=pd.Index(self.ids, name="id"))

    def on(self, ids: Sequence[str]) -> Scores:
        """The scores of some of the images, in the order given."""
        if tuple(ids) == self.ids:
            return self
        row_of = {image: row for row, image in enumerate(self.ids)}
        rows = [row_of[image] for image in ids]
        measures = {key: measure.on(rows) for key, measure in self.measures.items()}
        return replace(self, ids=tuple(ids), measures=measures)

    def _repr_html_(self) -> str:
        rows = [[escape(self.titles[key]), points(value)] for key, value in self.values.items()]
        legend = [f"{len(self.ids):,} images. Signature: {self.signature}", *self.notes]
        return html_table([["", "x100"], *rows], legend)


def score_pairs(metric: Metric, pairs: Pairs, rows: Sequence[int] | None = None) -> Scores:
    """Score all of `pairs`, or the sample at `rows`. Every figure of the kit comes from here."""
    if metric.needs_images and pairs.images is None:
        raise InputError(f"{metric.name} needs the images. Name their folder with --images.")
    scorer = metric
    if rows is not None:
        scorer, pairs = metric.within(pairs.references), pairs.at(rows)
    measures = scorer.measure(pairs.candidates, pairs.references, pairs.images)
    if pairs.manual is not None:
        measures = {**measures, **scorer.measure_manual(pairs.candidates, pairs.manual)}
    return described(metric, pairs.ids, measures)


def described(metric: Metric, ids: tuple[str, ...], measures: Mapping[str, Measure]) -> Scores:
    """What `metric` measured, with its titles, signature and notes."""
    _check(metric, measures, len(ids))
    titles = {key: metric.titles[key] for key in measures}
    if metric.stand_in and not titles[metric.main].endswith(")"):
        titles = {key: f"{title} ({metric.stand_in})" for key, title in titles.items()}
    notes, stand_in = tuple(metric.notes()), bool(metric.stand_in)
    return Scores(
        metric.name, metric.signature, ids, dict(measures), titles, metric.main, notes, stand_in
    )


def kept_apart(several: Sequence[Scores]) -> list[Scores]:
    """Scores that can share a table. Where a key or title is taken, the later one gets a number."""
    apart: list[Scores] = []
    for scores in several:
        keys = {key for earlier in apart for key in earlier.measures}
        titles = {title for earlier in apart for title in earlier.titles.values()}
        number = next(n for n in count(2) if keys.isdisjoint(f"{k}_{n}" for k in scores.measures))
        new = {key: f"{key}_{number}" if key in keys else key for key in scores.measures}
        renamed = replace(
            scores,
            measures={new[key]: measure for key, measure in scores.measures.items()},
            titles={
                new[key]: f"{title} #{number}" if title in titles else title
                for key, title in scores.titles.items()
            },
            main_key=new[scores.main_key],
        )
        apart.append(renamed)
    return apart


def joined(several: Sequence[Scores]) -> Scores:
    """Several metrics' scores of the same images, as one. The first metric ranks."""
    apart = kept_apart(several)
    return replace(
        apart[0],
        metric=", ".join(scores.metric for scores in apart),
        signature="; ".join(scores.signature for scores in apart),
        measures={key: measure for scores in apart for key, measure in scores.measures.items()},
        titles={key: title for scores in apart for key, title in scores.titles.items()},
        notes=tuple(dict.fromkeys(note for scores in apart for note in scores.notes)),
        stand_in=any(scores.stand_in for scores in apart),
    )


def common_ids(several: Sequence[Scores]) -> list[str]:
    """The images that all have scores for, in the order of the first."""
    first, *others = several
    shared = set(first.ids).intersection(*(scores.ids for scores in others))
    return [image for image in first.ids if image in shared]


def _check(metric: Metric, measures: Mapping[str, Measure], images: int) -> None:
    """Refuse measures that break the protocol, as a user's mistake would show as a wrong score."""
    if not isinstance(measures, Mapping) or not {metric.main} <= set(measures) <= {*metric.titles}:
        raise InputError(
            f"The `measure` of {metric.name} must return a dict with the keys of its titles: "
            f"{', '.join(metric.titles)}."
        )
    for key, measure in measures.items():
        statistics = measure.statistics if isinstance(measure, Measure) else np.empty(0)
        if statistics.ndim != 2 or len(statistics) != images or not np.isfinite(statistics).all():
            raise InputError(
                f"{metric.name} must give {key} a Measure with finite numbers for each of the "
                f"{images:,} pairs, as `mean_of(scores)` makes."
            )
