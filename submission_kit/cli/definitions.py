"""Commands that list and explain runs."""

import json
import textwrap

import click

from evaluator.cli.common import echo_notes

set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a setting; PARENT.KEY changes one of a run that it is built from.",
)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="With every published score.")
@click.option("--markdown", is_flag=True, help="As a page, with scores and departures.")
def runs(as_json: bool, markdown: bool) -> None:
    """List the runs.

    \b
    Example:
      submission-kit runs --json
    """
    import msgspec

    from submission_kit.definitions.catalogue import grouped, read_definition, shipped

    if markdown:
        from submission_kit.report.runs_page import runs_page

        click.echo(runs_page(), nl=False)
        return
    definitions = {name: read_definition(path) for name, path in shipped().items()}
    if as_json:
        rows = [
            {"name": name, "description": run.description, "published": run.published}
            for name, run in definitions.items()
        ]
        click.echo(json.dumps(msgspec.to_builtins(rows), indent=2))
        return
    width = max(map(len, definitions))
    blocks = (
        "\n".join([title, *(f"  {n:<{width}}  {definitions[n].description}" for n in names)])
        for title, names in grouped().items()
    )
    click.echo("\n\n".join(blocks))


@click.command()
@click.argument("name", metavar="RUN")
@set_option
def show(name: str, assignments: tuple[str, ...]) -> None:
    """Explain a run's settings, and print its published scores and where it departs from its paper.

    \b
    Example:
      submission-kit show cp19 --set cp1.epochs=5
    """
    import msgspec

    from submission_kit.definitions.explaining import explanations
    from submission_kit.definitions.graph import resolve_graph
    from submission_kit.definitions.overrides import parse_overrides
    from submission_kit.report.summary import describe_published

    graph = resolve_graph(name, parse_overrides(assignments))
    root = graph.root
    click.echo(f"{root.name}: {root.definition.description}")
    click.echo(f"Task: {root.task}")
    click.echo(f"Split: {root.definition.split or 'given for IU X-Ray, otherwise official'}")
    if graph.changes:
        click.echo(f"A variant: {'; '.join(graph.changes)}")
    for row in root.definition.published:
        click.echo(f"Published: {describe_published(row)}")
    said: set[tuple[str, str]] = set()
    for node in (root, *list(graph.nodes.values())[:-1]):
        click.echo(f"\n[{node.name}]  method: {node.method}")
        explained = explanations(type(node.settings))
        for key, value in msgspec.to_builtins(node.settings).items():
            click.echo(f"{key} = {json.dumps(value)}")
            # Members of one kind would repeat one another.
            if key in explained and (key, explained[key]) not in said:
                said.add((key, explained[key]))
                click.echo(textwrap.indent(textwrap.fill(explained[key], 92), "    # "))
    echo_notes(graph.notes)
    if graph.departures:
        click.echo("\nThe kit's choices, not the paper's:")
        click.echo("\n".join(f"- {line}" for line in graph.departures))
