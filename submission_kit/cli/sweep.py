"""The command that chooses settings."""

from pathlib import Path
from typing import Any

import click

from evaluator.cli.common import PATH
from submission_kit.cli.choosing import SEED, chosen, cluster_option, run_options


@click.command()
@click.argument("name", metavar="RUN")
@click.option(
    "--try",
    "tried",
    multiple=True,
    required=True,
    metavar="KEY=A,B,C",
    help="A setting and its values. With --budget, also LOW..HIGH or LOW..HIGH:log.",
)
@click.option("--budget", type=int, metavar="N", help="Let Optuna choose N tries.  [default: all]")
@click.option("--folds", type=int, metavar="N", help="Cross-validate over cases.  [default: dev]")
@run_options
@click.option("--seed", type=SEED, default=0, metavar="N", help="Seeds the tries and the search.")
@click.option("--out", type=PATH, help="The sweep's folder.  [default: out/<data set>/<run>-sweep]")
@cluster_option
def sweep(
    name: str,
    tried: tuple[str, ...],
    budget: int | None,
    folds: int | None,
    out: Path | None,
    cluster: str | None,
    **choices: Any,
) -> None:
    """Choose a run's settings on dev, and write the winner as a definition.

    Test is never predicted. After a kill, the same command goes on.

    \b
    Example:
      submission-kit sweep knn-sentences --try k=3,5,9 --try sentences=1,2
    """
    from submission_kit.definitions.search_space import parse_space
    from submission_kit.pipeline import sweep as sweeping
    from submission_kit.report.sweep_table import sweep_table

    space = parse_space(tried)
    data, options = chosen([name], **choices)
    swept = sweeping.sweep(
        name, space, data.dataset, out, budget=budget, folds=folds, options=options, cluster=cluster
    )
    click.echo(sweep_table(swept))
