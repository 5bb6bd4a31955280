"""The `score` command."""

import json
from pathlib import Path
from typing import Any

import click

from evaluator.choices import SCORE_TITLES
from evaluator.cli.common import (
    PATH,
    YEAR,
    echo_notes,
    meteor_option,
    metric_option,
    split_option,
    text_option,
    training_option,
)
from evaluator.editions import find_edition


@click.command()
@click.argument("predictions", type=PATH)
@click.argument("references", type=PATH)
@metric_option
@text_option
@split_option
@click.option("--edition", type=YEAR, metavar="YEAR", help="Use that year's metric and rules.")
@training_option
@meteor_option
@click.option("--per-image", is_flag=True, help="Print each image's scores, as TSV or in the JSON.")
@click.option("--json", "as_json", is_flag=True, help="Print unrounded scores on a 0-1 scale.")
def score(
    predictions: Path,
    references: Path,
    metric: str | None,
    edition: int | None,
    per_image: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score predictions as the organisers or the papers do.

    \b
    Examples:
      submission-kit score predictions.tsv references.tsv
      submission-kit score reports.csv annotation.json --split test \\
          --metric coco --text r2gen-paper
    """
    from evaluator import scoring

    metric = metric or (find_edition(edition, "captions").metric if edition else "imageclef")
    scores = scoring.score(predictions, references, metric, edition=edition, **settings)
    images = scores.by_id() if per_image else {}
    if as_json:
        record = {"scores": scores.values, "signature": scores.signature}
        click.echo(json.dumps(record | {"per_image": images} if per_image else record))
    elif per_image:
        click.echo("\t".join(["id", *scores.values]))
        for image, values in images.items():
            cells = ("" if value is None else str(value) for value in values.values())
            # The apostrophe keeps a spreadsheet from running an id as a formula.
            guard = "'" if image.startswith(("=", "+", "-", "@")) else ""
            click.echo("\t".join([guard + image, *cells]))
        echo_notes([scores.signature])
    else:
        for key, value in scores.values.items():
            click.echo(f"{SCORE_TITLES[key]:<12}{100 * value:7.3f}")
        click.echo(f"{'Images':<12}{len(scores.ids):>7,}\n{'Signature':<12}{scores.signature}")
    echo_notes(scores.notes)
