"""The `compare` command."""

from pathlib import Path
from typing import Any

import click

from evaluator.choices import FORMATS
from evaluator.cli.common import PATH, echo_notes, split_option
from evaluator.cli.metric_options import scoring_options
from evaluator.cli.reading import prediction_options, reference_options


@click.command()
@click.argument("results", metavar="[NAME=]RESULT...", nargs=-1, required=True)
@click.option("--references", type=PATH, help="The references, for plain prediction files.")
@scoring_options
@click.option(
    "--scores",
    type=PATH,
    multiple=True,
    help="A table of per-image scores from another program. Give one for each result, in order.",
)
@split_option
@prediction_options
@reference_options
@click.option(
    "--over-seeds/--each-seed", default=True, help="Whether a system's seeds share one row."
)
@click.option("--format", "form", type=click.Choice(FORMATS, case_sensitive=False), default="text")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the resampling.")
def compare(results: tuple[str, ...], form: str, **settings: Any) -> None:
    """Compare runs, with intervals and paired significance.

    A RESULT is a run's folder or a file of predictions, and NAME= names its row. Run folders bring
    their own references, split and metrics. Runs that differ only in their seeds share a row, and
    so do files with one name.

    \b
    Examples:
      submission-kit compare Baseline=out/demo/cp4 out/demo/cp19 --format latex
      submission-kit compare ours.tsv theirs.csv --references test.tsv
    """
    from evaluator.comparison import comparing, rendering

    compared = comparing.compare(list(map(_named, results)), **settings)
    click.echo(rendering.render(compared, form))
    echo_notes(compared.notes)


def _named(argument: str) -> Path | tuple[str, Path]:
    """Split `NAME=PATH`. A path that exists is taken whole, even if it holds an equals sign."""
    splits = [
        (argument[:at], argument[at + 1 :]) for at, sign in enumerate(argument) if sign == "="
    ]
    if not splits or Path(argument).exists():
        return Path(argument)
    named = [(name, Path(path).expanduser()) for name, path in splits]
    return next((both for both in named if both[1].exists()), named[0])
