"""Choosing a run's folder, and finding out whether it holds the result already."""

import re
from pathlib import Path

from evaluator.errors import InputError, first_few
from evaluator.results.folder import RunFiles
from evaluator.results.record import Record, Result, read_result
from submission_kit.definitions.graph import Node
from submission_kit.pipeline.data import Identity
from submission_kit.pipeline.plan import Plan
from submission_kit.progress import note
from submission_kit.store import keys

RESULTS_FOLDER = Path("out")


def stored_result(folder: Path) -> Result | None:
    files = RunFiles(folder)
    if not (files.record.exists() or RunFiles(files.incoming).record.exists()):
        return None
    try:
        return read_result(folder)
    except InputError as error:
        raise InputError(f"{error} It is left as it is: choose another --out.") from error


def results_folder(data: Identity) -> Path:
    """Where the results on a data set go. Its name, which a file may give, is never a path."""
    return RESULTS_FOLDER / (re.sub(r"[/\\:\0]+", "-", data.name).strip(".-") or "data")


def default_folder(plan: Plan, force: bool = False) -> Path:
    """The folder of the run's name, or one beside it if another result has taken that.

    `force` takes the place of a result only if that was the same request, as before an edit.
    """
    plain = results_folder(plan.identity) / plan.folder_name
    beside = plain.with_name(f"{plain.name}-{plan.key[:8]}")
    if beside.exists():
        return beside
    stored = stored_result(plain)
    if stored is None or answers(stored.record, plan):
        return plain
    return plain if force and _request(stored.record, plan) == plan.request else beside


def finished_result(plan: Plan, out: Path | None) -> Result:
    """The stored result of what `plan` asks for, also if its method has changed since."""
    folder = out or default_folder(plan, force=True)
    stored = stored_result(folder)
    if stored is None or _request(stored.record, plan) != plan.request:
        raise InputError(
            f"{plan.label} has no result on {plan.identity.name} in {folder}. "
            "Run it first, with the same options, or name its folder."
        )
    if not answers(stored.record, plan):
        if out is None and (
            others := sorted(folder.parent.glob(f"{folder.name}-{'[0-9a-f]' * 8}"))
        ):
            raise InputError(
                f"{plan.label}'s method has changed since it was run. Run it again, or name the "
                f"folder that you mean: {first_few([folder, *others])}."
            )
        note(f"{plan.label}'s method has changed since this result was worked out.")
    return stored


def answers(record: Record, plan: Plan) -> bool:
    """Whether `record` is the result that `plan` would give."""
    versions = [step.version for step in record.definition.values()]
    return keys.run_key(_request(record, plan), versions) == plan.key


def _request(record: Record, plan: Plan) -> str:
    """Format 1 stored no request, so it is worked out from what its record says."""
    if record.request:
        return record.request
    options, dataset = plan.options, record.dataset
    alike = (
        (dataset.fingerprint, dataset.edition) == (plan.identity.fingerprint, plan.identity.edition)
        and (record.seed, record.split_seed) == (options.seed, plan.split_seed)
        and (record.precision, record.trial) == (options.precision, options.trial)
        and set(record.weights.values()) == {file.digest for file in plan.weights.values()}
        and [step.method for step in record.definition.values()]
        == [node.method for node in plan.graph.nodes.values()]
        and dataset.split == plan.partition.description
    )
    steps = record.definition.items() if alike else ()
    return plan.request_of(Node.restored(n, s.method, s.task, s.settings, {}) for n, s in steps)
