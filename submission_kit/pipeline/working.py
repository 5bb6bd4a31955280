"""The work of a run, in a folder: embed, fit, predict, score, write."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from evaluator.formats.caption_files import one_line
from evaluator.results.record import Record
from submission_kit.captioners.base import Captioner, Context, Limits, Prediction, views_of
from submission_kit.definitions.graph import resolve_graph
from submission_kit.pipeline.assessment import Texts, assess
from submission_kit.pipeline.fitting import build_captioners, fit_captioners, labelled
from submission_kit.pipeline.model_cache import ModelCache, fit_uncached
from submission_kit.pipeline.outputs import write_predictions, write_submissions
from submission_kit.pipeline.planning import Plan
from submission_kit.pipeline.recording import record_of
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.runtime.embedding import Workers

CONTROL_RUN = "constant"


def filled_bank(plan: Plan, workers: Workers | None = None) -> FeatureBank:
    options, parts = plan.options, plan.partition
    weights = None if options.trial else plan.weights
    bank = FeatureBank(plan.digests, weights, options.precision, workers)
    studies = (*parts.train, *parts.dev, *parts.val, *parts.test)
    bank.prepare(
        [spec for node in plan.graph.nodes.values() for spec in node.settings.features()],
        [image for study in studies for image in study.images],
    )
    return bank


def fitted(plan: Plan, folder: Path) -> tuple[Captioner, Captioner, dict[str, float]]:
    """The run's captioner, its control, and the seconds that each step took."""
    started, options, dataset = time.perf_counter(), plan.options, plan.dataset
    context = Context(
        bank=filled_bank(plan),
        weights=plan.weights,
        seed=options.seed,
        precision=options.precision,
        trial=options.trial,
        metric=dataset.metric,
        text=dataset.text,
        edition=dataset.edition,
        limits=Limits(1, 2, True) if options.trial else Limits(),
        fit=fit_uncached if options.trial else ModelCache().fit,
    )
    timings = {"embed": time.perf_counter() - started}
    data = labelled(plan.partition, context)
    captioners = build_captioners(plan.graph.nodes, context, folder / "model")
    timings |= fit_captioners(captioners, data)
    controls = build_captioners(resolve_graph(CONTROL_RUN).nodes, context, folder / "controls")
    fit_captioners(controls, data)
    return captioners[plan.graph.root.name], controls[CONTROL_RUN], timings


def work(plan: Plan, folder: Path) -> Record:
    started, parts = time.perf_counter(), plan.partition
    captioner, control, timings = fitted(plan, folder)
    predictions, constant = (
        {
            split: source.predict(views_of(studies), final=split == "test")
            for split, studies in parts.held_out().items()
        }
        for source in (captioner, control)
    )
    texts, constant_texts = _texts(plan, predictions), _texts(plan, constant)
    write_predictions(folder, plan, predictions, texts, constant_texts)
    packaged = write_submissions(folder, plan)

    assessment = assess(plan, texts, constant_texts)
    reported = assessment.reported_split
    assessment.scores[reported] |= captioner.measure(parts.held_out()[reported])
    if packaged and plan.dataset.metric != "coco":  # IU X-Ray has no server to speak of.
        assessment.notes += packaged.notes
    timings["total"] = time.perf_counter() - started
    upload = packaged.path.name if packaged else None
    return record_of(plan, assessment, predictions, upload, captioner.context.bank.engine, timings)


def _texts(plan: Plan, predictions: Mapping[str, Sequence[Prediction]]) -> dict[str, Texts]:
    """What is scored is what is written: each caption on one line."""
    return {
        split: {
            study.id: one_line(prediction.text)
            for study, prediction in zip(studies, predictions[split], strict=True)
        }
        for split, studies in plan.partition.held_out().items()
    }
