"""Commands about a data set itself."""

from pathlib import Path

import click


@click.command()
@click.argument("data", metavar="PATH")
@click.option("--json", "as_json", is_flag=True, help="With every list in full.")
def check(data: str, as_json: bool) -> None:
    """Audit a data set. The exit status is 1 if images are missing or unreadable.

    \b
    Example:
      submission-kit check data/imageclef-2021
    """
    import msgspec

    from submission_kit.datasets.audit import audit
    from submission_kit.datasets.opening import open_dataset
    from submission_kit.report.findings import describe_audit

    found = audit(open_dataset(data))
    click.echo(
        msgspec.json.format(msgspec.json.encode(found)) if as_json else describe_audit(found)
    )
    if found.missing or found.unreadable:
        raise SystemExit(1)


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
