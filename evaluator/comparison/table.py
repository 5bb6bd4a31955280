"""The result of a comparison: a row for each system, with intervals and paired tests."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from statistics import fmean, stdev
from typing import TYPE_CHECKING

from evaluator.metrics.measure import Measure
from evaluator.metrics.significance import LEVEL, by_case, intervals, paired_p_values, pooled

if TYPE_CHECKING:
    import pandas as pd

# For one score: each row's label, and the measure of each of its seeds, all on the same images.
Column = Mapping[str, Sequence[Measure]]


@dataclass(frozen=True)
class Estimate:
    """A score, its 95% interval, and its corrected p-value against each other row, by label.

    Over several seeds, `value` is their mean and `deviation` their sample standard deviation.
    """

    value: float
    interval: tuple[float, float]
    p_values: dict[str, float]
    beats: tuple[str, ...]
    deviation: float | None = None


@dataclass(frozen=True)
class Row:
    """One system.

    Attributes:
        scores: By key. It lacks a stored or imported score that only other rows have.
        shuffled: The score `Comparison.shuffled` with the predictions moved between images.
        results: The positions of its seeds among the results that were given. The control has none.
    """

    label: str
    scores: dict[str, Estimate]
    distinct: int
    shuffled: float | None
    results: tuple[int, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """Systems scored on the same references.

    Attributes:
        main: The key of the ranking score, which every row but the control has.
        verbatim: The share of references that occur in training, where that is known.
        titles: The title of each score's key, in the order of the columns.
        shuffled: The key of the score that the shuffled control is given in.
        samples: For each score that covers only a sample of the images, its size.
        columns, ids: For each score, its per-image statistics and the images that they are of.
    """

    rows: tuple[Row, ...]
    main: str
    signature: str
    images: int
    seed: int
    notes: tuple[str, ...] = ()
    split: str | None = None
    verbatim: float | None = None
    titles: dict[str, str] = field(default_factory=dict)
    shuffled: str | None = None
    samples: dict[str, int] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict, repr=False, compare=False)
    ids: dict[str, list[str]] = field(default_factory=dict, repr=False, compare=False)

    def ranked(self) -> Comparison:
        """The same table with the best row first."""

        def shortfall(row: Row) -> float:
            return -row.scores[self.main].value if self.main in row.scores else inf

        return replace(self, rows=tuple(sorted(self.rows, key=shortfall)))

    def records(self) -> list[dict[str, str | float | None]]:
        """Each row as flat fields, with scores on a 0-1 scale."""
        records = []
        for row in self.rows:
            record: dict[str, str | float | None] = {
                "run": row.label,
                "seeds": len(row.results) or 1,
            }
            for key in self.titles:
                names = [key + ending for ending in ("", "_low", "_high", "_deviation", "_beats")]
                record |= dict.fromkeys(names)
                if of := row.scores.get(key):
                    values = (of.value, *of.interval, of.deviation, "; ".join(of.beats))
                    record.update(zip(names, values, strict=True))
            records.append(record | {"distinct": row.distinct, "shuffled": row.shuffled})
        return records

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.records()).set_index("run")

    def _repr_html_(self) -> str:
        from evaluator.comparison.rendering import as_html

        return as_html(self)


def estimates(
    columns: Mapping[str, Column], ids: Mapping[str, list[str]], cases: Mapping[str, str], seed: int
) -> dict[str, dict[str, Estimate]]:
    """For each label, the estimate of each score that it has. `ids` are each column's images."""
    by_label: dict[str, dict[str, Estimate]] = defaultdict(dict)
    for key, column in columns.items():
        measures = [by_case(pooled(each), ids[key], cases) for each in column.values()]
        seeds = [[measure.value for measure in each] for each in column.values()]
        means = dict(zip(column, map(fmean, seeds), strict=True))
        bounds = intervals(measures, seed, seeds)
        tests = paired_p_values(measures, seed, seeds).tolist()
        for label, values, interval, row in zip(column, seeds, bounds, tests, strict=True):
            p_values = {other: p for other, p in zip(column, row, strict=True) if other != label}
            beats = tuple(o for o, p in p_values.items() if p < LEVEL and means[o] < means[label])
            deviation = stdev(values) if len(values) > 1 else None
            by_label[label][key] = Estimate(means[label], interval, p_values, beats, deviation)
    return by_label
