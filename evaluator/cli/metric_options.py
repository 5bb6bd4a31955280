"""The options that choose metrics, alike for `score`, `compare`, `run` and `rescore`."""

from collections.abc import Callable
from typing import Any

import click

from evaluator.choices import TEXT_CONVENTIONS
from evaluator.cli.common import PATH, YEAR
from evaluator.metrics.registry import BUILT_IN


def _models(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    models: dict[str, str] = {}
    for assignment in given:
        metric, _sign, model = map(str.strip, assignment.partition("="))
        if not metric or not model:
            raise click.BadParameter(f"write METRIC=NAME_OR_FOLDER, as in bertscore={assignment}.")
        if models.setdefault(metric, model) != model:
            raise click.BadParameter(f"{metric} is given two models. Score with one at a time.")
    return models


_METRIC_OPTIONS = (
    click.option(
        "--metric",
        metavar="NAME",
        multiple=True,
        help=f"{', '.join(BUILT_IN)}, bertscore, bleurt, alignscore, chexbert, or your own "
        "mine.py:Class. Repeat it for several.  [default: the edition's]",
    ),
    click.option(
        "--model",
        "models",
        metavar="METRIC=NAME_OR_FOLDER",
        multiple=True,
        callback=_models,
        help="A model in place of that metric's official one.",
    ),
    click.option(
        "--layer",
        type=click.IntRange(min=0),
        metavar="N",
        help="The block of its model whose output bertscore compares.",
    ),
)
precision_option = click.option(
    "--precision",
    type=click.Choice(("float32", "bfloat16"), case_sensitive=False),
    default="float32",
    help="How a metric's model computes.  [default: float32]",
)
edition_option = click.option(
    "--edition", type=YEAR, metavar="YEAR", help="Use that year's metric and rules."
)
_SCORING_OPTIONS = (
    *_METRIC_OPTIONS,
    precision_option,
    edition_option,
    click.option(
        "--text",
        type=click.Choice(TEXT_CONVENTIONS, case_sensitive=False),
        help="How coco cleans the text first.  [default: none]",
    ),
    click.option(
        "--training",
        type=PATH,
        help="Training reports for r2gen-paper, if the references lack them.",
    ),
    click.option(
        "--meteor/--no-meteor", default=True, help="Whether coco includes METEOR, which needs Java."
    ),
    click.option("--images", type=PATH, help="The images' folder, for a metric that needs them."),
)


def metric_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the parameters `metric`, `models` and `layer` to a command."""
    for option in reversed(_METRIC_OPTIONS):
        command = option(command)
    return command


def scoring_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add all the parameters with which `score` and `compare` choose and set up metrics."""
    for option in reversed(_SCORING_OPTIONS):
        command = option(command)
    return command
