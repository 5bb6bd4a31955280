"""Scoring the predictions of a comparison, from what is stored wherever possible."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from evaluator.comparison.table import Column, Comparison, Row, estimates
from evaluator.errors import InputError
from evaluator.metrics.base import Metric
from evaluator.metrics.controls import distinct_outputs, main_score, shuffled
from evaluator.metrics.scored import Pairs, Scores, common_ids, kept_apart, score_pairs
from evaluator.results.scores import RunSplit, ScoreStore


@dataclass
class Contender:
    """One seed of one row, or the control.

    Attributes:
        position: Its place among the results that were given. The control has none.
        stores: Where its scores may be stored.
        scores: What it has scored so far, by signature.
    """

    pairs: Pairs
    position: int | None
    stores: Sequence[ScoreStore] = ()
    run: RunSplit | None = None
    scores: dict[str, Scores] = field(default_factory=dict)

    def add(self, several: Sequence[Scores | None]) -> None:
        for scores in filter(None, several):
            self.scores.setdefault(scores.signature, scores)

    def score(self, metric: Metric, as_stored: bool) -> None:
        """Add the scores under `metric`, computing them unless they are stored.

        With `as_stored`, stored scores serve even if they lack some of the metric's keys.
        """
        if as_stored:
            stored = self.stored(metric.signature, self.pairs)
        else:
            stored = next(filter(None, (of.find(metric, self.pairs) for of in self.stores)), None)
        self.add([stored or score_pairs(metric, self.pairs)])

    def stored(self, signature: str, pairs: Pairs) -> Scores | None:
        return next(filter(None, (store.read(signature, pairs) for store in self.stores)), None)

    def shuffled(self, signature: str, metric: Metric | None) -> float | None:
        """The main score with the predictions moved. No costly metric is computed for this."""
        if len(set(self.pairs.candidates)) == 1 and signature in self.scores:
            return self.scores[signature].main
        moved = shuffled(self.pairs)
        if stored := self.stored(signature, moved):
            return stored.main
        return main_score(metric, moved).main if metric and not metric.costly else None


Systems = Mapping[str, Sequence[Contender]]


def tabulate(
    systems: Systems, signatures: Sequence[str], metrics: Sequence[Metric], seed: int
) -> Comparison:
    """The table of the scores with these signatures, of which the first ranks."""
    contenders = [contender for members in systems.values() for contender in members]
    having = {
        signature: {
            label: [member.scores[signature] for member in members]
            for label, members in systems.items()
            if all(signature in member.scores for member in members)
        }
        for signature in signatures
    }
    having = {signature: rows for signature, rows in having.items() if rows}
    everyone = {signature: [*_flat(rows)] for signature, rows in having.items()}
    fullest = [max(of, key=lambda scores: len(scores.measures)) for of in everyone.values()]

    images = len(contenders[0].pairs.ids)
    columns: dict[str, Column] = {}
    titles: dict[str, str] = {}
    scored_ids, main_keys = {}, {}
    for own, shown in zip(fullest, kept_apart(fullest), strict=True):
        ids = common_ids(everyone[own.signature])
        if not ids:
            raise InputError(f"The {own.metric} samples share no image. Run `rescore` on them.")
        rows = {label: [s.on(ids) for s in of] for label, of in having[own.signature].items()}
        for key, shown_key in zip(own.measures, shown.measures, strict=True):
            columns[shown_key] = {
                label: [scores.measures[key] for scores in of]
                for label, of in rows.items()
                if all(key in scores.measures for scores in of)
            }
            scored_ids[shown_key] = ids
        titles |= shown.titles
        main_keys[own.signature] = shown.main_key

    cases = next((of.run.cases for of in contenders if of.run and of.run.cases), {})
    filled = {key: column for key, column in columns.items() if column}
    estimated = estimates(filled, scored_ids, cases, seed)
    moved_by, moved = _shuffled(systems, list(having), metrics)
    table = tuple(
        Row(
            label,
            estimated[label],
            round(fmean(distinct_outputs(member.pairs.candidates) for member in members)),
            moved.get(label),
            tuple(member.position for member in members if member.position is not None),
        )
        for label, members in systems.items()
    )
    return Comparison(
        table,
        main_keys[signatures[0]],
        "; ".join(having),
        images,
        seed,
        tuple(dict.fromkeys(note for of in everyone.values() for s in of for note in s.notes)),
        titles=titles,
        shuffled=main_keys.get(moved_by),
        samples={key: len(ids) for key, ids in scored_ids.items() if len(ids) < images},
        columns=columns,
        ids=scored_ids,
    )


def _flat(rows: Mapping[str, Sequence[Scores]]) -> list[Scores]:
    return [scores for of in rows.values() for scores in of]


def _shuffled(
    systems: Systems, signatures: Sequence[str], metrics: Sequence[Metric]
) -> tuple[str, dict[str, float]]:
    """The first signature that has a shuffled control for every row, and each row's."""
    metric_of = {metric.signature: metric for metric in metrics}
    for signature in signatures:
        found = {}
        for label, members in systems.items():
            values = [member.shuffled(signature, metric_of.get(signature)) for member in members]
            if None in values:
                break
            found[label] = fmean(value for value in values if value is not None)
        else:
            return signature, found
    return "", {}
