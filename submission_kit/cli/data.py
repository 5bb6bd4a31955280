"""Commands about a data set itself."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evaluator.cli.common import echo_notes
from evaluator.text.inert import printable

IMAGE_KINDS = click.Choice(["real", "synthetic", "both"], case_sensitive=False)


def dataset_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options that `open_dataset` takes under the same names."""
    options = (
        click.option(
            "--train-on",
            type=IMAGE_KINDS,
            help="Which of a download's labelled images to learn from.  [default: real]",
        ),
        click.option(
            "--test-on",
            type=IMAGE_KINDS,
            help="Which of a download's test sets to predict.  [default: real]",
        ),
        click.option(
            "--edition",
            type=int,
            metavar="YEAR",
            help="The ImageCLEF year, where the ids do not give it.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("data", metavar="PATH")
@click.option("--json", "as_json", is_flag=True, help="With every list in full.")
@dataset_options
def check(data: str, as_json: bool, **choices: Any) -> None:
    """Audit a data set. The exit status is 1 if images are missing or unreadable.

    \b
    Example:
      submission-kit check data/imageclef-2021
    """
    import msgspec

    from submission_kit.datasets.audit import audit
    from submission_kit.datasets.opening import open_dataset
    from submission_kit.report.findings import describe_audit

    found = audit(open_dataset(data, **choices))
    click.echo(
        json.dumps(msgspec.to_builtins(found), indent=2) if as_json else describe_audit(found)
    )
    if found.missing or found.unreadable:
        raise SystemExit(1)


@click.command()
@click.argument("data")
@click.option("-o", "--out", type=click.Path(path_type=Path), required=True, help="A new folder.")
@dataset_options
def export(data: str, out: Path, **choices: Any) -> None:
    """Write a data set's captions in COCO's format, a file per set.

    \b
    Example:
      submission-kit export data/iu_xray -o iu-coco
    """
    from submission_kit.datasets.coco import export_coco
    from submission_kit.datasets.opening import open_dataset

    dataset = open_dataset(data, **choices)
    echo_notes(map(printable, (*dataset.describe_files(), *dataset.notes)))
    for path in export_coco(dataset, out):
        click.echo(printable(str(path)))
