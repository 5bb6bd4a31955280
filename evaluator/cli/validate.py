"""The `validate` command."""

from pathlib import Path

import click

from evaluator.cli.common import PATH, YEAR, echo_notes, ids_option, split_option, task_option
from evaluator.errors import InputError
from evaluator.text.inert import printable


@click.command()
@click.argument("file", type=PATH)
@ids_option
@click.option("--edition", type=YEAR, metavar="YEAR", required=True, help="Whose rules to apply.")
@task_option
@split_option
def validate(file: Path, ids: Path, edition: int, task: str, split: str | None) -> None:
    """Check a submission by its server's own reading rules.

    Exits with 1 if the server would reject the file, or would accept it but lose some text.

    \b
    Example:
      submission-kit validate submission.zip --ids test_images --edition 2026
    """
    from evaluator import validation

    verdict = validation.validate(file, ids, edition, task, split)
    echo_notes(verdict.notes)
    if verdict.problems:
        outcome = f"accept {file}, but lose text" if verdict.accepted else f"reject {file}"
        findings = "".join(f"\n  {problem}" for problem in verdict.problems)
        raise InputError(
            f"The {edition} server would {outcome}:{findings}\n"
            f"`submission-kit package --edition {edition}` writes the right form."
        )
    images = f"{len(verdict.read):,} images, none cut"
    click.echo(printable(f"{file} is valid for ImageCLEF {edition}: {images}."))
