"""The files of a run folder, other than its record."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from evaluator.editions import EDITIONS
from evaluator.errors import InputError
from evaluator.formats.caption_files import write_captions
from evaluator.results.record import Result
from submission_kit.captioners.base import Prediction
from submission_kit.packager import Packaged, package
from submission_kit.pipeline.assessment import Texts, references_of
from submission_kit.pipeline.planning import Plan

DEFAULT_SUBMISSION = "submission.tsv"


def write_predictions(
    folder: Path,
    plan: Plan,
    predictions: Mapping[str, Sequence[Prediction]],
    predicted: Mapping[str, Texts],
    constant: Mapping[str, Texts],
) -> None:
    """Write all that `compare` and `report` need, so that they work without the data set."""
    parts = plan.partition
    for split, studies in {"train": parts.train, **parts.held_out()}.items():
        if references := references_of(studies):
            write_captions(folder / "references" / f"{split}.tsv", references)
    (folder / "details").mkdir(exist_ok=True)
    for split, texts in predicted.items():
        write_captions(folder / f"{split}.tsv", texts)
        write_captions(folder / "controls" / "constant" / f"{split}.tsv", constant[split])
        details = dict(zip(texts, predictions[split], strict=True))
        (folder / "details" / f"{split}.json").write_bytes(msgspec.json.encode(details))
    images = {study.id: list(map(str, study.images)) for study in plan.dataset.studies}
    (folder / "details" / "images.json").write_bytes(msgspec.json.encode(images))


def write_submissions(folder: Path, plan: Plan) -> Packaged | None:
    """Write TSV, and the edition's own file where it is known. Return the one to upload."""
    if plan.options.trial or not plan.partition.test:
        return None
    packaged = _package(folder, plan.dataset.metric, None)
    edition = plan.dataset.edition
    return _package(folder, plan.dataset.metric, edition) if edition else packaged


def package_result(result: Result, edition: int | None = None) -> Packaged:
    record = result.record
    if record.upload is None:
        cause = "it is a trial" if record.trial else f"{record.dataset.name} has no test set"
        raise InputError(f"{record.label} has no submission: {cause}.")
    return _package(result.folder, record.metric, edition or record.dataset.edition)


def _package(folder: Path, metric: str, edition: int | None) -> Packaged:
    name = EDITIONS[edition].file_name if edition else DEFAULT_SUBMISSION
    task = "concepts" if metric == "concepts" else "captions"
    return package(folder / "test.tsv", folder / "test.tsv", folder / name, edition, task)
