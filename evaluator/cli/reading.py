"""The options that decide how an ambiguous caption file is read."""

from collections.abc import Callable
from typing import Any

import click


def _column_option[Command: Callable[..., Any]](
    name: str, content: str
) -> Callable[[Command], Command]:
    return click.option(name, metavar="NAME", help=f"The column of {content}: a heading or number.")


def prediction_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the parameters `column`, `id_column` and `by_position` to a command."""
    command = click.option(
        "--by-position", is_flag=True, help="Pair texts by their order, for files without ids."
    )(command)
    command = _column_option("--id-column", "the predictions' ids")(command)
    return _column_option("--column", "the predictions")(command)


def reference_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the parameters `reference_column` and `reference_id_column` to a command."""
    command = _column_option("--reference-id-column", "the references' ids")(command)
    return _column_option("--reference-column", "the references")(command)
