"""The options that choose a run, which `run`, `sweep`, `result` and `submission` share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from evaluator.errors import InputError
from submission_kit.cli.data import dataset_options
from submission_kit.cli.definitions import set_option
from submission_kit.datasets.splits import SplitMode

if TYPE_CHECKING:
    from submission_kit.pipeline.data import Data
    from submission_kit.pipeline.options import Options
    from submission_kit.pipeline.plan import Plan

SEED = click.IntRange(0, 2**31 - 1)

seeds_option = click.option(
    "--seed",
    "seeds",
    type=SEED,
    metavar="N",
    multiple=True,
    help="Starts the weights. Repeat it for a mean and spread.  [default: 0]",
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Work on the Ray cluster with this head node."
)
_OPTIONS = (
    click.option(
        "--data",
        default="demo",
        metavar="PATH",
        help="A data set, demo (default) or demo-two-view.",
    ),
    dataset_options,
    set_option,
    click.option(
        "--split",
        type=click.Choice(get_args(SplitMode), case_sensitive=False),
        help="How to divide the labelled studies.  [default: the run's]",
    ),
    click.option(
        "--split-seed", type=SEED, metavar="N", help="Deals the split.  [default: --seed]"
    ),
    click.option("--precision", default="float32", help="float32 (default), bfloat16 or int8."),
    click.option(
        "--skip-unreachable", is_flag=True, help="Go on without members whose weights are missing."
    ),
    click.option("--trial", is_flag=True, help="Prove in seconds that it works, with no download."),
)


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def chosen(
    names: Sequence[str], data: str, assignments: Sequence[str], **choices: Any
) -> tuple[Data, Options]:
    """What the values of `run_options` stand for."""
    from submission_kit.definitions.catalogue import locate
    from submission_kit.definitions.overrides import parse_overrides
    from submission_kit.pipeline.data import Data
    from submission_kit.pipeline.options import Options

    files: dict[str, Path] = {}
    for file in map(locate, names):
        if files.setdefault(file.stem, file) != file:
            raise InputError(
                f"{file} and {files[file.stem]} are both called {file.stem}. Rename one."
            )
    about_data = {name: choices.pop(name) for name in ("train_on", "test_on", "edition")}
    options = Options(overrides=parse_overrides(assignments), **choices)
    return Data(data, **about_data), options


def plans_and_folders(
    names: Sequence[str], out: Path | None, seeds: Sequence[int], **choices: Any
) -> list[tuple[Plan, Path | None]]:
    """Plan every run before starting one, so that a mistake in the last costs no hours."""
    from dataclasses import replace

    from submission_kit.pipeline.plan import make_plan

    data, options = chosen(names, **choices)
    every = (
        make_plan(name, data, replace(options, seed=seed))
        for name in names
        for seed in seeds or [options.seed]
    )
    plans = {plan.key: plan for plan in every}.values()
    return [(plan, out / plan.folder_name if out and len(plans) > 1 else out) for plan in plans]
