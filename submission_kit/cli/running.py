"""Commands that carry out a run or use a finished one."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from evaluator.choices import NOT_FOR_READING
from evaluator.cli.common import PATH, YEAR, echo_notes
from evaluator.errors import InputError
from submission_kit.cli.definitions import set_option
from submission_kit.datasets.dataset import SplitMode

if TYPE_CHECKING:
    from evaluator.results.record import Record, Result
    from submission_kit.pipeline.planning import Plan

_RUN_OPTIONS = (
    click.argument("names", metavar="RUN...", nargs=-1, required=True),
    click.option(
        "--data",
        default="demo",
        metavar="PATH",
        help="A data set, demo (default) or demo-two-view.",
    ),
    click.option("--out", type=PATH, help="The run's folder.  [default: out/<data set>/<run>]"),
    set_option,
    click.option(
        "--seed",
        "seeds",
        type=click.IntRange(0, 2**31 - 1),
        metavar="N",
        multiple=True,
        help="Repeat it for a mean and spread.  [default: 0]",
    ),
    click.option(
        "--split",
        type=click.Choice(get_args(SplitMode), case_sensitive=False),
        help="How to divide the labelled studies.  [default: the run's]",
    ),
    click.option("--precision", default="float32", help="float32 (default), bfloat16 or int8."),
    click.option(
        "--skip-unreachable", is_flag=True, help="Go on without members whose weights are missing."
    ),
    click.option("--trial", is_flag=True, help="Prove in seconds that it works, with no download."),
)


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_RUN_OPTIONS):
        command = option(command)
    return command


@click.command()
@_run_options
@click.option("--force", is_flag=True, help="Work it out again and replace the folder's result.")
@click.option("--cluster", metavar="ADDRESS", help="Work on the Ray cluster with this head node.")
def run(force: bool, cluster: str | None, **choices: Any) -> None:
    """Carry out runs: predictions, scores and a submission.

    RUN is a name from `runs`, or your own TOML file. With several runs or seeds, each gets a
    folder inside --out.

    \b
    Example:
      submission-kit run cp19 --data data/imageclef-2021
    """
    from submission_kit.pipeline.running import carry_out_all

    _print(carry_out_all(_plans(**choices), force, cluster))


@click.command()
@_run_options
def result(**choices: Any) -> None:
    """Print the scores of a finished run, chosen by the options that ran it.

    \b
    Example:
      submission-kit result cp19 --data data/imageclef-2021
    """
    _print(_finished(plan, out) for plan, out in _plans(**choices))


@click.command()
@_run_options
@click.option("--edition", type=YEAR, metavar="YEAR", help="[default: the data set's, else TSV]")
def submission(edition: int | None, **choices: Any) -> None:
    """Write and validate the file to upload for a finished run.

    \b
    Example:
      submission-kit submission cp19 --data data/imageclef-2021 --edition 2021
    """
    from submission_kit.pipeline.outputs import package_result

    for plan, out in _plans(**choices):
        packaged = package_result(_finished(plan, out), edition)
        echo_notes(packaged.notes)
        click.echo(packaged.path)


@click.command()
@click.argument("folder", metavar="RUN_DIR", type=PATH)
@click.argument("images", metavar="IMAGE...", type=PATH, nargs=-1, required=True)
@click.option("--study", is_flag=True, help="The images are views of one study, frontal first.")
@click.option("--json", "as_json", is_flag=True, help="With confidence and neighbours.")
def caption(folder: Path, images: tuple[Path, ...], study: bool, as_json: bool) -> None:
    """Caption images, or folders of them, with a finished run.

    \b
    Example:
      submission-kit caption out/demo/cp4 scan.jpg
    """
    import msgspec

    from evaluator.formats.caption_files import one_line
    from evaluator.formats.ids import bare_id, image_files
    from evaluator.results.record import read_result
    from submission_kit.pipeline import captioning

    files = [file for path in images for file in (image_files(path) if path.is_dir() else [path])]
    if not files:
        raise InputError(f"{images[0]} holds no images.")
    studies = [files] if study else [[file] for file in files]
    record = read_result(folder).record
    echo_notes([f"Captions by {record.label}, for research and not for diagnosis."])
    echo_notes([] if record.readable else [NOT_FOR_READING])
    for views, prediction in zip(studies, captioning.caption(folder, studies), strict=True):
        if as_json:
            row = {"images": list(map(str, views)), **msgspec.to_builtins(prediction)}
            click.echo(msgspec.json.encode(row))
        else:
            click.echo(f"{bare_id(views[0].name)}\t{one_line(prediction.text)}")


def _plans(
    names: tuple[str, ...],
    data: str,
    out: Path | None,
    assignments: tuple[str, ...],
    seeds: tuple[int, ...],
    **options: Any,
) -> list[tuple["Plan", Path | None]]:
    """Plan every run before starting one, so that a mistake in the last costs no hours."""
    from submission_kit.datasets.opening import open_dataset
    from submission_kit.definitions.graph import parse_overrides, resolve_graph
    from submission_kit.pipeline.planning import DEFAULT_SEED, Options, make_plan

    overrides = parse_overrides(assignments)
    for name in names:
        resolve_graph(name, overrides)
    dataset = open_dataset(data)
    plans = [
        make_plan(name, dataset, Options(overrides, seed, **options))
        for name in dict.fromkeys(names)
        for seed in dict.fromkeys(seeds or [DEFAULT_SEED])
    ]
    return [(plan, out / plan.folder_name if out and len(plans) > 1 else out) for plan in plans]


def _finished(plan: "Plan", out: Path | None) -> "Result":
    from submission_kit.pipeline.folders import default_folder, stored_result

    folder = out or default_folder(plan)
    stored = stored_result(folder)
    if stored is None or stored.record.key != plan.key:
        raise InputError(
            f"{plan.label} has no result on {plan.dataset.name} in {folder}. "
            "Run it first, with the same options."
        )
    return stored


def _print(results: Iterable["Result"]) -> None:
    from submission_kit.report.summary import over_seeds, summary

    by_run: dict[str, list[Record]] = defaultdict(list)
    for finished in results:
        click.echo(("\n" if by_run else "") + summary(finished))
        by_run[finished.record.run].append(finished.record)
    for records in by_run.values():
        if len(records) > 1:
            click.echo(f"\n{over_seeds(records)}")
