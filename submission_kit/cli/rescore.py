"""The `rescore` command."""

from pathlib import Path
from typing import Any

import click

from evaluator.cli.common import PATH
from evaluator.cli.metric_options import edition_option, metric_options, precision_option


@click.command()
@click.argument("folders", metavar="RUN_DIR...", type=PATH, nargs=-1, required=True)
@metric_options
@precision_option
@edition_option
@click.option("--scores", type=PATH, help="A table of per-image scores from another program.")
@click.option("--data", type=PATH, help="The data set, if a metric needs images that have moved.")
def rescore(
    folders: tuple[Path, ...], scores: Path | None, data: Path | None, **choices: Any
) -> None:
    """Add metrics to finished runs, on all their images.

    Without --metric, these are the metrics of the data set's edition. The scores are stored in
    each run's folder, where `compare` and `report` find them.

    \b
    Examples:
      submission-kit rescore out/demo/cp4 --metric rouge-1 --metric bertscore
      submission-kit rescore out/demo/cp4 --scores similarity.csv
    """
    from submission_kit.pipeline.assessment import Reporting
    from submission_kit.pipeline.rescore import rescore_all
    from submission_kit.report.summary import summary

    results = rescore_all(folders, Reporting(**choices, sampled=False), scores, data)
    for position, result in enumerate(results):
        click.echo(("\n" if position else "") + summary(result))
