"""What the commands share: option types, and the handling of a user's mistake."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from evaluator.editions import EDITIONS, TASKS
from evaluator.errors import InputError
from evaluator.text.inert import printable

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


class Commands(click.Group):
    """A group whose commands answer a user's mistake with one message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(printable(str(error))) from error
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"This command needs {error.name}, which is not installed. For more than scoring "
                "and packaging, install the kit without --no-deps."
            ) from error
        except BrokenPipeError:
            raise  # Click ends quietly when `head` closes the pipe.
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{place}{error.strerror or error}")) from error


def echo_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(printable(note), err=True)
