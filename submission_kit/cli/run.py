"""The commands that carry out runs, and that print or package finished ones."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.cli.common import PATH, echo_notes
from evaluator.cli.metric_options import metric_options
from evaluator.errors import InputError
from submission_kit.cli.choosing import cluster_option, plans_and_folders, run_options, seeds_option

if TYPE_CHECKING:
    from evaluator.results.record import Result

_names_argument = click.argument("names", metavar="RUN...", nargs=-1, required=True)
_out_option = click.option(
    "--out", type=PATH, help="The run's folder.  [default: out/<data set>/<run>]"
)


@click.command()
@_names_argument
@run_options
@seeds_option
@_out_option
@click.option("--force", is_flag=True, help="Work it out again, and replace that result.")
@metric_options
@cluster_option
def run(
    force: bool,
    cluster: str | None,
    metric: tuple[str, ...],
    models: dict[str, str],
    layer: int | None,
    **choices: Any,
) -> None:
    """Carry out runs: predictions, scores and a submission.

    RUN is a name from `runs`, or your own TOML file. With several runs or seeds, each gets a
    folder inside --out, and one ranking follows their tables.

    \b
    Example:
      submission-kit run captions concepts --data data/imageclef-2027
    """
    from submission_kit.pipeline.assessment import Reporting
    from submission_kit.pipeline.run import Job, carry_out_all

    reporting = Reporting(metric, models, layer)
    jobs = [Job(plan, out, reporting, force) for plan, out in plans_and_folders(**choices)]
    _print(carry_out_all(jobs, cluster))


@click.command()
@_names_argument
@run_options
@seeds_option
@_out_option
def result(**choices: Any) -> None:
    """Print the scores of finished runs.

    RUN is a run's folder, or its name with the options that ran it.

    \b
    Examples:
      submission-kit result out/demo/cp4
      submission-kit result cp19 --data data/imageclef-2021
    """
    results = _finished(**choices)
    for finished in results:
        finished.require_whole()
    _print(results)


@click.command()
@_names_argument
@run_options
@seeds_option
@_out_option
def submission(edition: int | None, **choices: Any) -> None:
    """Write and validate the file to upload for finished runs.

    RUN is a run's folder, or its name with the options that ran it. The file is for --edition,
    or else for the data set's.

    \b
    Examples:
      submission-kit submission out/demo/cp4 --edition 2026
      submission-kit submission cp19 --data data/imageclef-2021
    """
    from submission_kit.pipeline import submission as packaging

    try:
        results = _finished(edition=edition, **choices)
    except InputError:  # The run itself need not have been given that edition.
        if edition is None:
            raise
        results = _finished(edition=None, **choices)
    for finished in results:
        packaged = packaging.submission(finished, edition)
        echo_notes(packaged.notes)
        click.echo(packaged.path)


def _finished(names: tuple[str, ...], **choices: Any) -> list[Result]:
    from evaluator.results.folder import RunFiles
    from evaluator.results.record import read_result
    from submission_kit.definitions.catalogue import shipped

    def is_folder(name: str) -> bool:
        if name.lower() in shipped() and RunFiles(Path(name)).record.exists():
            raise InputError(
                f"{name} is both a run and a folder here. For the folder, write ./{name}"
            )
        return name.lower() not in shipped() and Path(name).is_dir()

    results = [read_result(name) for name in names if is_folder(name)]
    if runs := [name for name in names if not is_folder(name)]:
        from submission_kit.pipeline.folders import finished_result

        results += [finished_result(plan, out) for plan, out in plans_and_folders(runs, **choices)]
    return results


def _print(results: Iterable[Result]) -> None:
    from submission_kit.report.ranking import ranking
    from submission_kit.report.summary import summary

    printed: list[Result] = []
    for finished in results:
        click.echo(("\n" if printed else "") + summary(finished))
        printed.append(finished)
    if len(printed) > 1 and (tables := ranking(printed)):
        click.echo(f"\n{tables}")
