"""The command that shows and clears the cache."""

import click

from submission_kit.store.cache import SECTIONS, cache_root, clear, section_size


@click.command()
@click.option(
    "--clear",
    "cleared",
    type=click.Choice([*SECTIONS, "all"]),
    is_flag=False,
    flag_value="all",
    help="Delete one section, or all. Results are not touched.",
)
def cache(cleared: str | None) -> None:
    """Show what the cache holds, or clear it.

    \b
    Example:
      submission-kit cache --clear features
    """
    click.echo(cache_root())
    for name, contents in SECTIONS.items():
        if cleared in {name, "all"}:
            clear(name)
        click.echo(f"{name:<9}{section_size(name) / 1e6:>10,.1f} MB  {contents}")
