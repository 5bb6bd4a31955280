"""The commands `score`, `validate` and `compare`. Each imports its work only when it runs."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from evaluator import __version__
from evaluator.choices import FORMATS, METRICS, SCORE_TITLES, TEXT_CONVENTIONS
from evaluator.editions import EDITIONS, TASKS, find_edition
from evaluator.errors import InputError

PATH = click.Path(path_type=Path)
YEAR = click.IntRange(min(EDITIONS), max(EDITIONS))

ids_option = click.option(
    "--ids",
    type=PATH,
    required=True,
    help="The official test ids: a list, a caption file or a folder of images.",
)
task_option = click.option(
    "--task", type=click.Choice(TASKS, case_sensitive=False), default="captions", show_default=True
)
split_option = click.option(
    "--split", metavar="NAME", help="The part to read of a file that has several, such as test."
)
_metric_option = click.option(
    "--metric", type=click.Choice(METRICS, case_sensitive=False), help="[default: imageclef]"
)
_text_option = click.option(
    "--text",
    type=click.Choice(TEXT_CONVENTIONS, case_sensitive=False),
    help="How coco cleans the text first.  [default: none]",
)
_training_option = click.option(
    "--training", type=PATH, help="Training reports for r2gen-paper, if the references lack them."
)
_meteor_option = click.option(
    "--meteor/--no-meteor", default=True, help="Whether coco includes METEOR, which needs Java."
)


class Commands(click.Group):
    """A group whose commands answer a user's mistake with one message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"This command needs {error.name}, which is not installed. For more than scoring "
                "and packaging, install the kit without --no-deps."
            ) from error
        except BrokenPipeError:
            raise  # Click ends quietly when `head` closes the pipe.
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


def echo_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(note, err=True)


@click.command()
@click.argument("predictions", type=PATH)
@click.argument("references", type=PATH)
@_metric_option
@_text_option
@split_option
@click.option("--edition", type=YEAR, metavar="YEAR", help="Use that year's metric and rules.")
@_training_option
@_meteor_option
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


@click.command()
@click.argument("file", type=PATH)
@ids_option
@click.option("--edition", type=YEAR, metavar="YEAR", required=True, help="Whose rules to apply.")
@task_option
@split_option
def validate(file: Path, ids: Path, edition: int, task: str, split: str | None) -> None:
    """Check a submission by its server's own reading rules.

    Exits with 1 if the server would reject the file, or would accept it but cut some text.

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
    click.echo(f"{file} is valid for ImageCLEF {edition}: {len(verdict.read):,} images, none cut.")


@click.command()
@click.argument("results", type=PATH, nargs=-1, required=True)
@click.option("--references", type=PATH, help="The references, for plain prediction files.")
@_metric_option
@_text_option
@split_option
@_training_option
@_meteor_option
@click.option("--format", "form", type=click.Choice(FORMATS, case_sensitive=False), default="text")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the resampling.")
def compare(results: tuple[Path, ...], form: str, **settings: Any) -> None:
    """Compare runs, with intervals and paired significance.

    Each of RESULTS is a run's folder or a file of predictions. Run folders bring their own
    references, split, metric and text convention.

    \b
    Examples:
      submission-kit compare out/demo/cp4 out/demo/cp19 --format latex
      submission-kit compare ours.tsv theirs.csv --references test.tsv
    """
    from evaluator.comparison import comparing, rendering

    compared = comparing.compare(results, **settings)
    click.echo(rendering.render(compared, form))
    echo_notes(compared.notes)


@click.group(cls=Commands, commands=[score, validate, compare])
@click.version_option(__version__)
def main() -> None:
    """Score, validate and compare captions. Needs no images and no network.

    \b
    Example:
      python -m evaluator score predictions.tsv references.tsv
    """
