"""Everything about a finished run, gathered into its record."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import msgspec

from evaluator import __version__
from evaluator.choices import MAIN_SCORES
from evaluator.comparison.controls import distinct_outputs
from evaluator.results.record import (
    DatasetRecord,
    Outputs,
    Record,
    StepRecord,
)
from submission_kit.captioners.base import Prediction
from submission_kit.pipeline.assessment import Assessment
from submission_kit.pipeline.planning import Plan

LIBRARIES = ("tensorflow", "keras", "keras-hub", "openvino", "numpy", "pillow", "nltk")


def record_of(
    plan: Plan,
    assessment: Assessment,
    predictions: Mapping[str, Sequence[Prediction]],
    upload: str | None,
    engine: str,
    timings: dict[str, float],
) -> Record:
    dataset, parts, nodes = plan.dataset, plan.partition, plan.graph.nodes
    sizes = {split: len(part) for split, part in {"train": parts.train, **parts.held_out()}.items()}
    return Record(
        run=plan.graph.root.name,
        label=plan.label,
        key=plan.key,
        trial=plan.options.trial,
        readable=plan.graph.readable,
        seed=plan.options.seed,
        precision=plan.options.precision,
        dataset=DatasetRecord(
            name=dataset.name,
            fingerprint=plan.fingerprint,
            root=str(dataset.root),
            split=parts.description,
            sizes=sizes,
            published_as=dataset.published_as,
            edition=dataset.edition,
            notes=dataset.notes,
        ),
        metric=dataset.metric,
        text=dataset.text,
        main_score=MAIN_SCORES[dataset.metric],
        reported_split=assessment.reported_split,
        scores=assessment.scores,
        signatures=assessment.signatures,
        controls=assessment.controls,
        outputs={
            split: Outputs(
                distinct=distinct_outputs(prediction.text for prediction in made),
                fallbacks=sum(prediction.fallback for prediction in made),
            )
            for split, made in predictions.items()
        },
        conventions=assessment.conventions,
        published=plan.graph.root.definition.published,
        definition={
            name: StepRecord(node.method, msgspec.to_builtins(node.settings), node.parents)
            for name, node in nodes.items()
        },
        departures=[*plan.variations, *plan.graph.departures],
        notes=assessment.notes,
        upload=upload,
        weights={file.origin: file.digest for file in plan.weights.values()},
        engine=engine,
        versions={"submission-kit": __version__, "python": platform.python_version()}
        | {library: version(library) for library in LIBRARIES},
        timings={step: round(seconds, 3) for step, seconds in timings.items()},
    )
