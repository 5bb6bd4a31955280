"""The work of a run, in its draft folder: embed, fit, predict, write, score."""

import time
from collections.abc import Sequence
from pathlib import Path

from evaluator.metrics.controls import distinct_outputs
from evaluator.results.folder import RunFiles
from evaluator.results.record import Outputs, Record, Result
from submission_kit.datasets.dataset import Study, Views
from submission_kit.datasets.splits import shared_with
from submission_kit.pipeline import outputs
from submission_kit.pipeline.assessment import Reporting
from submission_kit.pipeline.folders import answers, stored_result
from submission_kit.pipeline.plan import Plan
from submission_kit.pipeline.publish import keep_scores
from submission_kit.pipeline.recording import record_of
from submission_kit.pipeline.submission import write_submissions
from submission_kit.pipeline.system import System


def readable_views(plan: Plan, studies: Sequence[Study]) -> list[Views | None]:
    return [None if study.id in plan.data.unreadable else study.images for study in studies]


def embed_all(system: System, plan: Plan) -> None:
    parts = plan.partition
    studies = (*parts.train, *parts.dev, *parts.val, *parts.test)
    system.embed([views for views in readable_views(plan, studies) if views])


def fitted(plan: Plan, draft: RunFiles, refresh: bool) -> tuple[System, dict[str, float]]:
    """The run's system, and the seconds that each step took."""
    started, system = time.perf_counter(), System.of(plan, draft, refresh=refresh)
    embed_all(system, plan)
    timings = {"embed": time.perf_counter() - started}
    return system, timings | system.fit(plan.partition)


def work(plan: Plan, draft: RunFiles, folder: Path, reporting: Reporting, refresh: bool) -> Record:
    """Fill `draft`, which is to become `folder`, and return its record."""
    started, parts = time.perf_counter(), plan.partition
    system, timings = fitted(plan, draft, refresh)
    predictions = {
        split: system.predict(readable_views(plan, studies), final=split == "test")
        for split, studies in parts.held_out().items()
    }
    shared = {
        split: shared_with(studies, parts.learnable(split), plan.digests)
        for split, studies in parts.held_out().items()
    }
    outputs.write_predictions(draft, plan, predictions, system.constant().text)
    outputs.write_json(draft.shared, shared)
    outputs.write_code(draft, plan)

    record = record_of(plan, outputs.data_location(plan, folder), system.context.bank.engine)
    record.notes += outputs.write_references(draft, plan)
    record.outputs = {
        split: Outputs(
            distinct=distinct_outputs(prediction.text for prediction in made),
            fallbacks=sum(prediction.fallback for prediction in made),
            shared=len(shared[split]),
        )
        for split, made in predictions.items()
    }
    if packaged := write_submissions(draft, plan):
        record.upload = packaged.path.name
        record.notes += () if plan.dataset.holds_reports else packaged.notes

    if (earlier := stored_result(folder)) and answers(earlier.record, plan):
        # Scores that `rescore` added may have taken hours, or have come from elsewhere.
        keep_scores(earlier.files, draft)
        record.metrics = earlier.record.metrics
    record = reporting.assess(Result(draft.path, record), plan.dataset.root)
    reported = [
        s for s in parts.held_out()[record.reported_split] if s.id not in plan.data.unreadable
    ]
    record.scores[record.reported_split] |= system.root.measure(reported)
    timings["total"] = time.perf_counter() - started
    record.timings = {step: round(seconds, 3) for step, seconds in timings.items()}
    return record
