"""The `score` command."""

import json
from pathlib import Path
from typing import Any

import click

from evaluator.cli.common import PATH, echo_notes, split_option
from evaluator.cli.metric_options import scoring_options
from evaluator.cli.reading import prediction_options, reference_options
from evaluator.text.inert import printable, spreadsheet_cell

_NARROWEST_TITLE = 10


@click.command()
@click.argument("predictions", type=PATH)
@click.argument("references", type=PATH)
@scoring_options
@split_option
@prediction_options
@reference_options
@click.option("--per-image", is_flag=True, help="Print each image's scores, as TSV or in the JSON.")
@click.option("--json", "as_json", is_flag=True, help="Print unrounded scores on a 0-1 scale.")
def score(
    predictions: Path, references: Path, per_image: bool, as_json: bool, **settings: Any
) -> None:
    """Score predictions as the organisers or the papers do.

    Without --metric, this gives the edition's cheap metric, or else imageclef.

    \b
    Examples:
      submission-kit score predictions.tsv references.tsv --edition 2026
      submission-kit score predictions.tsv references.tsv --metric bertscore
      submission-kit score reports.csv annotation.json --split test \\
          --metric coco --text r2gen-paper
    """
    from evaluator import scoring
    from evaluator.text.alignment import aligned

    scores = scoring.score(predictions, references, **settings)
    images = scores.by_id() if per_image else {}
    if as_json:
        record = {"scores": scores.values, "signature": scores.signature}
        click.echo(json.dumps(record | {"per_image": images} if per_image else record))
    elif per_image:
        click.echo(printable("\t".join(["id", *scores.values])))
        for image, values in images.items():
            cells = ("" if value is None else str(value) for value in values.values())
            click.echo("\t".join([spreadsheet_cell(printable(image)), *cells]))
        echo_notes([scores.signature])
    else:
        rows = [[scores.titles[key], f"{100 * value:7.3f}"] for key, value in scores.values.items()]
        rows.append(["Images", f"{len(scores.ids):7,}"])
        for row, signature in enumerate(scores.signature.split("; ")):
            rows.append([("" if row else "Signature").ljust(_NARROWEST_TITLE), signature])
        click.echo(aligned(rows))
    echo_notes(scores.notes)
