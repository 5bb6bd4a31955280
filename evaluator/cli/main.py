"""`python -m evaluator`."""

import click

from evaluator import __version__
from evaluator.cli.common import Commands
from evaluator.cli.compare import compare
from evaluator.cli.score import score
from evaluator.cli.validate import validate


@click.group(cls=Commands, commands=[score, validate, compare])
@click.version_option(__version__)
def main() -> None:
    """Score, validate and compare captions. Needs no images and no network.

    \b
    Example:
      python -m evaluator score predictions.tsv references.tsv
    """
