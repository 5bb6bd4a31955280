"""Carrying out plans that have no stored result: here, as a training worker, or on a cluster."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from evaluator.errors import InputError
from evaluator.results.record import RECORD_FILE, Result, read_result
from submission_kit.datasets.dataset import Dataset
from submission_kit.datasets.opening import open_dataset
from submission_kit.networks.devices import from_chief, worker_place
from submission_kit.pipeline import folders
from submission_kit.pipeline.planning import Options, Plan, make_plan
from submission_kit.pipeline.working import filled_bank, fitted, work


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
        if from_chief(force or _is_unfinished(plan, folder)):
            draft = folders.draft_folder(folder, plan)
            record = work(plan, draft)
            (draft / RECORD_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(record)))
            folders.publish(draft, folder)
    return read_result(folder)


def _is_unfinished(plan: Plan, folder: Path) -> bool:
    stored = folders.stored_result(folder)
    if stored and stored.record.key != plan.key:
        raise InputError(
            f"{folder} holds a different result: {stored.record.label} on "
            f"{stored.record.dataset.name}. Choose another --out, or replace it with --force."
        )
    return stored is None or not folders.is_complete(stored)


def _assist(plan: Plan, folder: Path) -> None:
    """Take part in the chief's trainings, from a folder of this worker's own."""
    if from_chief(False):  # whether the chief has the run still to do
        draft = folders.draft_folder(folder, plan, worker=worker_place()[0])
        fitted(plan, draft)
        shutil.rmtree(draft)


def _on_cluster(
    plans: Sequence[tuple[Plan, Path | None]], force: bool, address: str
) -> list[Result]:
    from submission_kit.pipeline.cluster import Cluster

    if worker_place()[1] > 1:
        raise InputError("Use either --cluster or TF_CONFIG's workers for a run, not both.")
    cluster = Cluster(address)
    calls = [
        (plan, (out or folders.default_folder(plan, force)).absolute(), force)
        for plan, out in plans
    ]
    # All nodes embed first, so that no two runs do the same images.
    for plan in [plan for plan, folder, _ in calls if force or _is_unfinished(plan, folder)]:
        filled_bank(plan, cluster)
    return cluster.map(carry_out, calls)
