"""The `package` command."""

from pathlib import Path

import click

from evaluator.cli.common import PATH, YEAR, ids_option, split_option, task_option


@click.command()
@click.argument("predictions", type=PATH)
@ids_option
@click.option("--edition", type=YEAR, metavar="YEAR", help="Whose format to write.  [default: TSV]")
@task_option
@split_option
@click.option("-o", "--output", type=PATH, required=True, help="The file to write.")
def package(
    predictions: Path, ids: Path, edition: int | None, task: str, split: str | None, output: Path
) -> None:
    """Write a submission file, and validate it.

    \b
    Examples:
      submission-kit package test.tsv --ids test_images -o submission.tsv
      submission-kit package test.tsv --ids ids.txt --edition 2026 -o submission.zip
    """
    from submission_kit import packager

    packaged = packager.package(predictions, ids, output, edition, task, split=split)
    click.echo(f"Wrote and validated {packaged.path}: {packaged.images:,} images.")
    for note in packaged.notes:
        click.echo(note)
