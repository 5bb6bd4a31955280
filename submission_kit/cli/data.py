"""Commands about a data set itself."""

from pathlib import Path

import click


@click.command()
@click.argument("data")
@click.option("-o", "--out", type=click.Path(path_type=Path), required=True, help="A new folder.")
def export(data: str, out: Path) -> None:
    """Write a data set's captions in COCO's format, a file per set.

    \b
    Example:
      submission-kit export data/iu_xray -o iu-coco
    """
    from submission_kit.datasets.coco import export_coco
    from submission_kit.datasets.opening import open_dataset

    for path in export_coco(open_dataset(data), out):
        click.echo(path)
