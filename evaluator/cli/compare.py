"""The `compare` command."""

from pathlib import Path
from typing import Any

import click

from evaluator.choices import FORMATS
from evaluator.cli.common import (
    PATH,
    echo_notes,
    meteor_option,
    metric_option,
    split_option,
    text_option,
    training_option,
)


@click.command()
@click.argument("results", type=PATH, nargs=-1, required=True)
@click.option("--references", type=PATH, help="The references, for plain prediction files.")
@metric_option
@text_option
@split_option
@training_option
@meteor_option
@click.option("--format", "form", type=click.Choice(FORMATS, case_sensitive=False), default="text")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the resampling.")
def compare(results: tuple[Path, ...], form: str, **settings: Any) -> None:
    """Compare runs, with intervals and paired significance.

    Each of RESULTS is a run's folder or a file of predictions. Run folders bring their own
    references, split, metric and text convention.

    \b
    Examples:
      submission-kit compare out/demo/cp4 out/demo/cp19 --format latex
      submission-kit compare ours.tsv theirs.csv --references test.tsv
    """
    from evaluator.comparison import comparing, rendering

    compared = comparing.compare(results, **settings)
    click.echo(rendering.render(compared, form))
    echo_notes(compared.notes)
