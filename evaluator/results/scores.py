"""A finished run's texts, and the per-image scores that its folder keeps.

A file of scores is named by a hash of the metric's signature and of the texts that were scored, so
changed predictions never meet old scores. It is JSON, and names its formula, so that reading it
needs neither the metric's code nor its model.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from evaluator.errors import InputError
from evaluator.files import atomic_path
from evaluator.formats.caption_files import read_captions
from evaluator.formats.ids import in_order
from evaluator.metrics import coco_bleu, meteor
from evaluator.metrics.base import Metric, MetricOptions
from evaluator.metrics.controls import verbatim_share
from evaluator.metrics.measure import Formula, Measure, mean_ratio
from evaluator.metrics.registry import BUILT_IN, find_metric
from evaluator.metrics.scored import Pairs, Scores
from evaluator.results.record import MetricRecord, Record, Result

FORMULAS: dict[str, Formula] = {
    "mean_ratio": mean_ratio,
    "meteor": meteor.corpus_meteor,
    **coco_bleu.FORMULAS,
}


class _StoredMeasure(msgspec.Struct):
    """A `Measure` as JSON holds it, with its formula by name and None in place of NaN."""

    title: str
    formula: str
    statistics: list[list[float]]
    scores: list[float | None] | None


class _StoredScores(msgspec.Struct):
    metric: str
    signature: str
    main_key: str
    notes: tuple[str, ...]
    stand_in: bool
    ids: tuple[str, ...]
    measures: dict[str, _StoredMeasure]


@dataclass(frozen=True)
class ScoreStore:
    """The scores in one run folder."""

    folder: Path

    def read(self, signature: str, pairs: Pairs) -> Scores | None:
        """The scores of `pairs` or of a sample of them. None if absent or damaged."""
        try:
            content = self._path(signature, pairs).read_bytes()
            stored = msgspec.json.decode(content, type=_StoredScores)
            measures = {key: _measure(of, len(stored.ids)) for key, of in stored.measures.items()}
        except FileNotFoundError, ValueError, KeyError, IndexError:
            return None
        if stored.main_key not in measures or not {*stored.ids} <= {*pairs.ids}:
            return None
        titles = {key: measure.title for key, measure in stored.measures.items()}
        described = (titles, stored.main_key, stored.notes, stored.stand_in)
        return Scores(stored.metric, signature, stored.ids, measures, *described)

    def find(self, metric: Metric, pairs: Pairs) -> Scores | None:
        """What `metric` would give `pairs` or a sample of them, if that is stored."""
        stored = self.read(metric.signature, pairs)
        if stored is None or not metric.is_complete(stored.measures):
            return None
        keys = [key for key in stored.measures if key in metric.titles]
        return replace(
            stored,
            measures={key: stored.measures[key] for key in keys},
            titles={key: stored.titles[key] for key in keys},
        )

    def write(self, scores: Scores, pairs: Pairs) -> None:
        names = {formula: name for name, formula in FORMULAS.items()}
        if any(measure.formula not in names for measure in scores.measures.values()):
            raise InputError(
                f"The scores of {scores.metric} cannot be stored, because their formula is code. "
                "Build them with `mean_of` or `ratio_of_sums`."
            )
        measures = {
            key: _StoredMeasure(
                scores.titles[key],
                names[measure.formula],
                measure.statistics.tolist(),
                None if measure.scores is None else measure.scores.tolist(),
            )
            for key, measure in scores.measures.items()
        }
        described = (scores.main_key, scores.notes, scores.stand_in)
        stored = _StoredScores(scores.metric, scores.signature, *described, scores.ids, measures)
        with atomic_path(self._path(scores.signature, pairs)) as temporary:
            temporary.write_bytes(msgspec.json.encode(stored))

    def _path(self, signature: str, pairs: Pairs) -> Path:
        scored = (signature, pairs.ids, pairs.candidates, pairs.references, pairs.manual)
        return self.folder / f"{hashlib.sha256(msgspec.json.encode(scored)).hexdigest()[:24]}.json"


class RunSplit:
    """One split of a finished run, in the order of its sorted ids.

    `references` take the place of the folder's own, which a withheld test set lacks.
    """

    def __init__(
        self, result: Result, split: str, references: Mapping[str, str] | None = None
    ) -> None:
        self.result, self.split, self.files = result, split, result.files
        self.store = ScoreStore(self.files.scores)
        if references is None:
            references = read_labels(result, self.files.references(split))
        self.references = dict(sorted(references.items()))

    @cached_property
    def pairs(self) -> Pairs:
        return self._paired(self.files.predictions(self.split))

    @cached_property
    def constant(self) -> Pairs:
        """The predictions of the control, which sees no image."""
        return self._paired(self.files.constant(self.split))

    @cached_property
    def training(self) -> list[str]:
        return list(self._labels("train").values())

    @cached_property
    def learnable(self) -> dict[str, str]:
        """The labels that the run could retrieve, by id: all for test, and else those of train."""
        splits = ("train", "dev", "val") if self.split == "test" else ("train",)
        return {image: text for split in splits for image, text in self._labels(split).items()}

    @cached_property
    def cases(self) -> dict[str, str]:
        if not self.result.has(self.files.cases):
            return {}
        self.result.require_unchanged(self.files.cases)
        return msgspec.json.decode(self.files.cases.read_bytes(), type=dict[str, str])

    def in_training(self) -> float:
        """The share of references that the run could have retrieved, letter for letter."""
        return verbatim_share(self.references.values(), self.learnable.values())

    def recorded(self, metric: MetricRecord) -> Scores | None:
        """The stored scores of one of the run's metrics, if it covers this split."""
        if metric.mean or self.split not in metric.images:
            return None
        if stored := self.store.read(metric.signature, self.pairs):
            return stored
        raise InputError(
            f"{self.result.folder}: the stored {metric.name} scores are damaged, or its "
            "predictions changed. `submission-kit rescore` mends the folder."
        )

    def _labels(self, split: str) -> dict[str, str]:
        path = self.files.references(split)
        return read_labels(self.result, path) if self.result.has(path) else {}

    def _paired(self, path: Path) -> Pairs:
        manual = self.files.manual_references(self.split)
        return Pairs(
            tuple(self.references),
            self._in_order(path),
            list(self.references.values()),
            manual=self._in_order(manual) if self.result.has(manual) else None,
        )

    def _in_order(self, path: Path) -> Sequence[str]:
        return in_order(
            read_labels(self.result, path), self.references, str(path), "the references"
        )


def scored_splits(result: Result) -> dict[str, RunSplit]:
    """The splits that have both predictions and references."""
    return {
        name: RunSplit(result, name) for name in result.record.outputs if is_scored(result, name)
    }


def is_scored(result: Result, split: str) -> bool:
    return split in result.record.scores or result.has(result.files.references(split))


def selection_metric(record: Record) -> Metric:
    """The metric that a run was selected by. A folder never names code that is then run."""
    if record.metric not in BUILT_IN:
        raise InputError(
            f"{record.label} was selected by {record.metric!r}, which is no built-in metric."
        )
    return find_metric(record.metric, MetricOptions(record.dataset.edition, record.text))


def read_labels(result: Result, path: Path) -> dict[str, str]:
    """The texts in one of a run's files, which is named after its split and must be whole."""
    result.require_unchanged(path)
    texts = read_captions(path, concepts=result.record.task == "concepts")
    # Format 1 has no checksums, and only its counts show that a file was cut.
    if not result.record.files and len(texts) != result.record.dataset.sizes.get(path.stem):
        raise result.damage([path.relative_to(result.folder).as_posix()])
    return texts


def _measure(stored: _StoredMeasure, images: int) -> Measure:
    scores = None if stored.scores is None else np.array(stored.scores, float).reshape(images)
    statistics = np.array(stored.statistics).reshape(images, -1)
    measure = Measure(statistics, FORMULAS[stored.formula], scores)
    _ = measure.value  # Fails if the columns do not fit the formula.
    return measure
