"""Fit a run and score it on dev, or by cross-validation. Test and `val` are never touched."""

import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import msgspec

from evaluator.errors import InputError
from evaluator.results.folder import RunFiles
from submission_kit.captioners.base import views_of
from submission_kit.datasets.dataset import Study
from submission_kit.datasets.splits import Partition, folds, with_dev_drawn
from submission_kit.pipeline.outputs import write_json
from submission_kit.pipeline.plan import Plan
from submission_kit.pipeline.system import System
from submission_kit.store import keys


class Evaluation(msgspec.Struct, frozen=True):
    """The selection metric's main score on dev, or on each fold. `title` names that score."""

    title: str
    scores: tuple[float, ...]

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def deviation(self) -> float | None:
        return stdev(self.scores) if len(self.scores) > 1 else None


def evaluate(plan: Plan, folder: Path, fold_count: int | None = None) -> Evaluation:
    """Score `plan`, working in `folder`. Finished folds are kept there, and outlast a kill."""
    scores = []
    for number, (parts, held_out) in enumerate(_rounds(plan, fold_count)):
        work = folder / keys.evaluation_key(plan.key, fold_count, number)
        stored = work.with_suffix(".json")
        if not stored.exists():
            write_json(stored, _scored(plan, parts, held_out, work))
            shutil.rmtree(work)
        scores.append(msgspec.json.decode(stored.read_bytes(), type=tuple[str, float]))
    return Evaluation(scores[0][0], tuple(score for _, score in scores))


def _rounds(plan: Plan, fold_count: int | None) -> list[tuple[Partition, tuple[Study, ...]]]:
    """What to fit on, and what to score. A fold has a dev set of its own, apart from the score."""
    parts = replace(plan.partition, val=(), test=())
    if fold_count is None:
        return [(parts, parts.dev)]
    studies, rounds = tuple(dict.fromkeys(parts.train + parts.dev)), []
    for fold in folds(studies, fold_count, plan.dataset):
        hidden = set(fold)
        train, dev = with_dev_drawn([s for s in studies if s not in hidden], plan.dataset)
        rounds.append((replace(parts, train=train, dev=dev), fold))
    return rounds


def _scored(
    plan: Plan, parts: Partition, held_out: tuple[Study, ...], work: Path
) -> tuple[str, float]:
    system = System.of(plan, RunFiles(work))
    system.embed(views_of((*parts.train, *parts.dev, *held_out)))
    system.fit(parts, final=False)
    texts = [prediction.text for prediction in system.predict(views_of(held_out), final=False)]
    if (references := system.task.references(held_out)) is None:
        raise InputError("The studies to score have only empty labels.")
    metric = system.context.selection
    return metric.titles[metric.main], metric.measure_main(texts, list(references.values())).value
