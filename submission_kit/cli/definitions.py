"""Commands that list and explain runs."""

import json

import click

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

    from submission_kit.definitions.catalogue import read_definition, shipped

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
    for name, run in definitions.items():
        click.echo(f"{name:<{width}}  {run.description}")


@click.command()
@click.argument("name", metavar="RUN")
@set_option
def show(name: str, assignments: tuple[str, ...]) -> None:
    """Print a run's settings, its published scores, and where it departs from its paper.

    \b
    Example:
      submission-kit show cp19 --set cp1.epochs=5
    """
    import msgspec

    from submission_kit.definitions.graph import parse_overrides, resolve_graph
    from submission_kit.report.summary import describe_published

    graph = resolve_graph(name, parse_overrides(assignments))
    root = graph.root
    click.echo(f"{root.name}: {root.definition.description}")
    click.echo(f"Split: {root.definition.split or 'given for IU X-Ray, otherwise image'}")
    if graph.changes:
        click.echo(f"A variant: {'; '.join(graph.changes)}")
    for row in root.definition.published:
        click.echo(f"Published: {describe_published(row)}")
    for node in (root, *list(graph.nodes.values())[:-1]):
        click.echo(f"\n[{node.name}]  method: {node.method}")
        for key, value in msgspec.to_builtins(node.settings).items():
            click.echo(f"{key} = {json.dumps(value)}")
    if graph.departures:
        click.echo("\nThe kit's choices, not the paper's:")
        click.echo("\n".join(f"- {line}" for line in graph.departures))
