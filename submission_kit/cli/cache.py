"""The command that shows and clears the cache."""

import click

from evaluator.errors import first_few
from submission_kit.store.cache import SECTIONS, cache_root, section_size
from submission_kit.store.ownership import clear


@click.command()
@click.option(
    "--clear",
    "cleared",
    type=click.Choice([*SECTIONS, "all"]),
    is_flag=False,
    flag_value="all",
    help="Delete one section, or all. Only files that the kit wrote there are deleted.",
)
def cache(cleared: str | None) -> None:
    """Show what the cache holds, or clear it.

    \b
    Example:
      submission-kit cache --clear features
    """
    click.echo(cache_root())
    left = [path for name in SECTIONS if cleared in {name, "all"} for path in clear(name)]
    for name, contents in SECTIONS.items():
        click.echo(f"{name:<9}{section_size(name) / 1e6:>10,.1f} MB  {contents}")
    if left:
        names = [repr(path.relative_to(cache_root()).as_posix()) for path in left]
        click.echo(f"Left, because the kit cannot tell that it wrote them: {first_few(names, 20)}")
