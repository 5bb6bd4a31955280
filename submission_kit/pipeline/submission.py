"""A run's upload, checked against the data set's own test ids."""

from dataclasses import replace
from pathlib import Path

import msgspec

from evaluator.editions import EDITIONS, find_edition
from evaluator.errors import InputError
from evaluator.formats.ids import numeric_order
from evaluator.results.folder import RunFiles
from evaluator.results.record import Result, read_result, write_record
from submission_kit.packager import Packaged, package
from submission_kit.pipeline.plan import Plan
from submission_kit.pipeline.publish import claimed, file_record

PLAIN_SUBMISSION = "submission.tsv"


def write_submissions(files: RunFiles, plan: Plan) -> Packaged | None:
    """Write TSV, and the edition's own file where it is known. Return the one to upload."""
    dataset = plan.dataset
    if plan.options.trial or not plan.partition.test or dataset.needs_edition:
        return None
    ids, task = [study.id for study in dataset.test], plan.task.name
    for edition in dict.fromkeys([None, dataset.edition]):
        path = _upload(files, edition, task)
        packaged = package(files.predictions("test"), ids, path, edition, task, force=True)
    return packaged


def submission(run: Result | Path | str, edition: int | None = None) -> Packaged:
    """Write and validate the upload of a finished run, by default for its data set's edition."""
    folder = run.folder if isinstance(run, Result) else Path(run)
    read_result(folder)  # A folder that holds no run is not locked.
    with claimed(folder):
        return _package_again(read_result(folder), edition)


def _package_again(result: Result, edition: int | None) -> Packaged:
    record = result.record
    if record.trial or "test" not in record.outputs:
        cause = "it is a trial" if record.trial else f"{record.dataset.name} has no test set"
        raise InputError(f"{record.label} has no submission: {cause}.")
    edition = edition or record.dataset.edition
    if edition is None and record.upload is None:
        raise InputError(f"Nothing tells which year {record.dataset.name} is of. Give --edition.")
    path = _upload(result.files, edition, record.task)
    if set(result.damaged()) - {path.name}:  # That one is written anew.
        result.require_whole()

    ids, notes = _test_ids(result), tuple[str, ...]()
    # Format 1 ordered the images of a folder by the alphabet, which a strict server rejects.
    if not record.files and ids == sorted(ids) and edition and EDITIONS[edition].strict:
        ids, notes = sorted(ids, key=numeric_order), ("The ids are in numeric order.",)
    is_own = path.name in record.files or not record.files
    packaged = package(
        result.files.predictions("test"), ids, path, edition, record.task, force=is_own
    )
    if record.files:
        record.files[path.name] = file_record(path)
        write_record(result.files.record, record)
    return replace(packaged, notes=packaged.notes + notes)


def _upload(files: RunFiles, edition: int | None, task: str) -> Path:
    return files.path / (find_edition(edition, task).file_name if edition else PLAIN_SUBMISSION)


def _test_ids(result: Result) -> list[str]:
    """The data set's test ids in its order, which the run keeps apart from its predictions."""
    try:
        details = result.files.details("test").read_bytes()
        return list(msgspec.json.decode(details, type=dict[str, msgspec.Raw]))
    except msgspec.DecodeError as error:
        raise InputError(f"{result.folder} is damaged ({error}). Repeat the run.") from error
