"""The command that writes the HTML page."""

from pathlib import Path

import click

from evaluator.cli.common import PATH


@click.command()
@click.argument("folders", metavar="[FOLDER]...", type=PATH, nargs=-1)
@click.option("-o", "--out", type=PATH, default="out/report.html", show_default=True)
@click.option("--images/--no-images", default=True, help="Whether the page holds pictures.")
@click.option("--data", type=PATH, help="The data set's folder, if it has moved since the runs.")
def report(folders: tuple[Path, ...], out: Path, images: bool, data: Path | None) -> None:
    """Write one HTML page over the results in the folders, by default all in out/.

    The page holds captions and images, so the data set's terms apply to sharing it.

    \b
    Example:
      submission-kit report out/demo -o demo.html
    """
    from submission_kit.report.page import write_report

    click.echo(write_report(folders or ["out"], out, images=images, data=data))
