"""Carrying out plans that have no stored result: here, as a training worker, or on a cluster."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evaluator.errors import InputError, first_few
from evaluator.metrics.choosing import Asked, Models
from evaluator.results.folder import RunFiles
from evaluator.results.record import Result, read_result, write_record
from submission_kit.datasets.dataset import Dataset
from submission_kit.datasets.splits import SplitMode
from submission_kit.networks.devices import from_chief, worker_place
from submission_kit.pipeline import folders
from submission_kit.pipeline.assessment import Reporting
from submission_kit.pipeline.data import Data
from submission_kit.pipeline.options import Options
from submission_kit.pipeline.plan import Plan, make_plan
from submission_kit.pipeline.publish import claimed, publish
from submission_kit.pipeline.system import System
from submission_kit.pipeline.work import embed_all, fitted, work
from submission_kit.progress import note


def run(
    name: str | Path,
    data: str | Path | Dataset = "demo",
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    seed: int = 0,
    split: SplitMode | None = None,
    split_seed: int | None = None,
    precision: str = "float32",
    skip_unreachable: bool = False,
    trial: bool = False,
    metric: Asked = None,
    models: Models | None = None,
    layer: int | None = None,
    force: bool = False,
    cluster: str | None = None,
) -> Result:
    """Carry out a run, or return its stored result.

    Args:
        name: One of the kit's runs, or the path of a definition.
        data: A data set or its folder, `demo` or `demo-two-view`.
        out: The run's folder. By default, `out/<data set>/<run>`.
        overrides, seed, split, split_seed, precision, skip_unreachable, trial: See `Options`.
        metric, models, layer: The metrics to report, as for `evaluator.score`. By default, the
            edition's. They change no prediction.
        force: Work it out again, with no fitted model from the cache, and replace the result.
        cluster: The address of a Ray cluster to do the work on.

    >>> run("cp4", "demo", seed=1).record.scores["val"]["bleu"]  # doctest: +SKIP
    """
    options = Options(
        overrides=overrides or {},
        seed=seed,
        split=split,
        split_seed=split_seed,
        precision=precision,
        skip_unreachable=skip_unreachable,
        trial=trial,
    )
    plan = make_plan(name, Data(data), options)
    job = Job(plan, Path(out) if out else None, Reporting(metric, models, layer), force)
    (result,) = carry_out_all([job], cluster)
    return result


@dataclass(frozen=True)
class Job:
    """A plan, the folder that the user named for it, and how to report it."""

    plan: Plan
    out: Path | None = None
    reporting: Reporting = field(default_factory=Reporting)
    force: bool = False

    @property
    def folder(self) -> Path:
        return self.out or folders.default_folder(self.plan, self.force)

    def check(self) -> None:
        """Raise now whatever error the data or the folder would cause later."""
        if self.needs_work():
            _ = self.plan.partition

    def needs_work(self) -> bool:
        stored = folders.stored_result(self.folder)
        if stored is None or self.force:
            return True
        if not folders.answers(stored.record, self.plan):
            raise InputError(
                f"{self.folder} holds a different result: {stored.record.label} on "
                f"{stored.record.dataset.name}. Choose another --out, or replace it with --force."
            )
        return bool(stored.damaged())


def carry_out_all(jobs: Sequence[Job], cluster: str | None = None) -> Iterator[Result]:
    """Yield each run's result. Of several training workers, only the chief has one."""
    for job in jobs:  # A mistake in the last run must not cost the hours of the first.
        job.check()
    if worker_place()[0]:
        for job in jobs:
            _assist(job)
    elif cluster:
        yield from _on_cluster(jobs, cluster)
    else:
        yield from map(carry_out, jobs)


def carry_out(job: Job) -> Result:
    folder, plan = job.folder, job.plan
    with claimed(folder):
        if job.folder != folder:  # Another result took the folder while this run waited for it.
            return carry_out(job)
        files = RunFiles(folder)
        if from_chief(job.needs_work()):
            if not job.force and (stored := folders.stored_result(folder)):
                note(f"{folder} is damaged ({first_few(stored.damaged())}). Working it out again.")
            draft = RunFiles(files.draft(plan.key))
            publish(draft, work(plan, draft, folder, job.reporting, job.force), files)
        elif not job.reporting.is_default:
            record = job.reporting.assess(read_result(folder), plan.data.dataset.root)
            write_record(files.record, record)
    return read_result(folder)


def _assist(job: Job) -> None:
    """Take part in the chief's trainings, from a folder of this worker's own."""
    if from_chief(False):  # whether the chief has the run still to do
        draft = RunFiles(job.folder).draft(job.plan.key, worker=worker_place()[0])
        fitted(job.plan, RunFiles(draft), job.force)
        shutil.rmtree(draft)


def _on_cluster(jobs: Sequence[Job], address: str) -> list[Result]:
    from submission_kit.pipeline.cluster import Cluster

    if worker_place()[1] > 1:
        raise InputError("Use either --cluster or TF_CONFIG's workers for a run, not both.")
    cluster = Cluster(address)
    # All nodes embed first, so that no two runs do the same images.
    for job in list(filter(Job.needs_work, jobs)):
        embed_all(System.of(job.plan, RunFiles(job.folder), workers=cluster), job.plan)
    return cluster.map(carry_out, [(replace(job, out=job.folder.absolute()),) for job in jobs])
