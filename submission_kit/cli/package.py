"""The `package` command."""

from pathlib import Path
from typing import Any

import click

from evaluator.cli.common import PATH, YEAR, ids_option, split_option, task_option
from evaluator.cli.reading import prediction_options
from evaluator.text.inert import printable


@click.command()
@click.argument("predictions", type=PATH)
@ids_option
@click.option(
    "--edition",
    type=YEAR,
    metavar="YEAR",
    help="Whose format to write.  [default: the year in the ids, or else TSV]",
)
@task_option
@split_option
@prediction_options
@click.option("-o", "--output", type=PATH, required=True, help="The file to write.")
@click.option("--force", is_flag=True, help="Replace the output, whatever it holds.")
def package(predictions: Path, ids: Path, output: Path, **settings: Any) -> None:
    """Write a submission file, and validate it.

    \b
    Examples:
      submission-kit package test.tsv --ids test_images -o submission.tsv
      submission-kit package test.tsv --ids ids.txt --edition 2026 -o submission.zip
    """
    from submission_kit import packager

    packaged = packager.package(predictions, ids, output, **settings)
    summary = f"Wrote and validated {packaged.path}: {packaged.images:,} images."
    click.echo(printable("\n".join([summary, *packaged.notes])))
