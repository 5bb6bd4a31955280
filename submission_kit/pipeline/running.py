"""Carrying out a plan: embed, fit, predict, score, write."""

import platform
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from evaluator import __version__
from evaluator.caption_files import one_line
from evaluator.choices import MAIN_SCORES
from evaluator.controls import distinct_outputs
from evaluator.errors import InputError
from submission_kit.captioners.base import Captioner, Context, Prediction, views_of
from submission_kit.datasets.dataset import Dataset
from submission_kit.datasets.opening import open_dataset
from submission_kit.definitions.graph import resolve_graph
from submission_kit.networks.devices import from_chief, worker_place
from submission_kit.pipeline import folders
from submission_kit.pipeline.assessment import Assessment, Texts, assess
from submission_kit.pipeline.fitting import build_captioners, fit_captioners, labelled
from submission_kit.pipeline.outputs import write_predictions, write_submissions
from submission_kit.pipeline.planning import Options, Plan, make_plan
from submission_kit.record import (
    RECORD_FILE,
    DatasetRecord,
    Outputs,
    Record,
    Result,
    StepRecord,
    read_result,
)
from submission_kit.vision.embedding import Workers
from submission_kit.vision.feature_bank import FeatureBank

CONTROL_RUN = "constant"
LIBRARIES = ("tensorflow", "keras", "keras-hub", "openvino", "numpy", "pillow", "nltk")


def run(
    name: str | Path,
    data: str | Path | Dataset = "demo",
    out: str | Path | None = None,
    *,
    force: bool = False,
    cluster: str | None = None,
    **options: Any,
) -> Result:
    """Carry out a run, or return its stored result.

    Args:
        name: One of the kit's runs, or the path of a definition.
        data: A data set's folder, `demo` or `demo-two-view`.
        out: The run's folder. By default, `out/<data set>/<run>`.
        force: Work it out again, and replace whatever result the folder holds.
        cluster: The address of a Ray cluster to do the work on.
        options: `overrides`, `seed`, `split`, `precision`, `skip_unreachable` and `trial`.

    >>> run("cp4", "demo", seed=1).record.scores["val"]["bleu"]  # doctest: +SKIP
    """
    dataset = data if isinstance(data, Dataset) else open_dataset(data)
    plan = make_plan(str(name), dataset, Options(**options))
    (result,) = carry_out_all([(plan, Path(out) if out else None)], force, cluster)
    return result


def carry_out_all(
    plans: Sequence[tuple[Plan, Path | None]], force: bool = False, address: str | None = None
) -> Iterator[Result]:
    """Yield each run's result. Of several training workers, only the chief has one."""
    if worker_place()[0]:
        for plan, out in plans:
            _assist(plan, out or folders.default_folder(plan, force))
    elif address:
        yield from _on_cluster(plans, force, address)
    else:
        yield from (carry_out(plan, out, force) for plan, out in plans)


def carry_out(plan: Plan, out: Path | None = None, force: bool = False) -> Result:
    folder = out or folders.default_folder(plan, force)
    with folders.claimed(folder):
        stored = None if force else folders.stored_result(folder)
        if stored and stored.record.key != plan.key:
            raise InputError(
                f"{folder} holds a different result: {stored.record.label} on "
                f"{stored.record.dataset.name}. Choose another --out, or replace it with --force."
            )
        if from_chief(stored is None or not folders.is_complete(stored)):
            draft = folders.draft_folder(folder, plan)
            record = _work(plan, draft)
            (draft / RECORD_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(record)))
            folders.publish(draft, folder)
    return read_result(folder)


def _assist(plan: Plan, folder: Path) -> None:
    """Take part in the chief's trainings, from a folder of this worker's own."""
    if from_chief(False):  # whether the chief has the run still to do
        draft = folders.draft_folder(folder, plan, worker=worker_place()[0])
        _fitted(plan, draft)
        shutil.rmtree(draft)


def _on_cluster(
    plans: Sequence[tuple[Plan, Path | None]], force: bool, address: str
) -> list[Result]:
    from submission_kit.pipeline.cluster import Cluster

    if worker_place()[1] > 1:
        raise InputError("Use either --cluster or TF_CONFIG's workers for a run, not both.")
    cluster = Cluster(address)
    for plan, _ in plans:  # All nodes embed first, so that no two runs do the same images.
        _filled_bank(plan, cluster)
    places = [(out or folders.default_folder(plan, force)).absolute() for plan, out in plans]
    calls = [(plan, place, force) for (plan, _), place in zip(plans, places, strict=True)]
    return cluster.map(carry_out, calls)


def _filled_bank(plan: Plan, workers: Workers | None = None) -> FeatureBank:
    options, parts = plan.options, plan.partition
    weights = None if options.trial else plan.weights
    bank = FeatureBank(plan.digests, weights, options.precision, workers)
    studies = (*parts.train, *parts.dev, *parts.val, *parts.test)
    bank.prepare(
        [spec for node in plan.graph.nodes.values() for spec in node.settings.features()],
        [image for study in studies for image in study.images],
    )
    return bank


def _fitted(plan: Plan, folder: Path) -> tuple[Captioner, Captioner, dict[str, float]]:
    """The run's captioner, its control, and the seconds that each step took."""
    started, options, dataset = time.perf_counter(), plan.options, plan.dataset
    context = Context(
        _filled_bank(plan),
        plan.weights,
        options.seed,
        options.precision,
        options.trial,
        dataset.metric,
        dataset.text,
    )
    timings = {"embed": time.perf_counter() - started}
    data = labelled(plan.partition, context)
    captioners = build_captioners(plan.graph.nodes, context, folder / "model")
    timings |= fit_captioners(captioners, data)
    controls = build_captioners(resolve_graph(CONTROL_RUN).nodes, context, folder / "controls")
    fit_captioners(controls, data)
    return captioners[plan.graph.root.name], controls[CONTROL_RUN], timings


def _work(plan: Plan, folder: Path) -> Record:
    started, parts = time.perf_counter(), plan.partition
    captioner, control, timings = _fitted(plan, folder)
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
    return _record(plan, assessment, predictions, upload, captioner.context.bank.engine, timings)


def _texts(plan: Plan, predictions: Mapping[str, Sequence[Prediction]]) -> dict[str, Texts]:
    """What is scored is what is written: each caption on one line."""
    return {
        split: {
            study.id: one_line(prediction.text)
            for study, prediction in zip(studies, predictions[split], strict=True)
        }
        for split, studies in plan.partition.held_out().items()
    }


def _record(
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
