"""A run with everything that it is built from, its settings checked and `--set` applied."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from evaluator.errors import InputError
from submission_kit.captioners import METHODS, captioner_type
from submission_kit.captioners.base import Settings
from submission_kit.definitions.catalogue import (
    Definition,
    locate,
    read_definition,
    shipped,
    suggestion,
)

# These settings hold a path unless they hold one of the keywords.
PATH_SETTINGS = ("weights", "checkpoint")
PATH_KEYWORDS = ("", "declared", "keras")


@dataclass(frozen=True)
class Node:
    name: str
    definition: Definition
    method: str
    settings: Settings
    # How `settings.parents()` spell each parent, against its name in the graph.
    parents: dict[str, str]


@dataclass(frozen=True)
class Graph:
    """`nodes` has parents before their children. `changes` says what makes this a variant."""

    nodes: dict[str, Node]
    changes: tuple[str, ...]

    @property
    def root(self) -> Node:
        return next(reversed(self.nodes.values()))

    @property
    def readable(self) -> bool:
        return all(captioner_type(node.method).readable for node in self.nodes.values())

    @property
    def departures(self) -> list[str]:
        nodes = reversed(self.nodes.values())
        return list(dict.fromkeys(line for node in nodes for line in node.definition.departures))


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """Read `KEY=VALUE`, where the value is TOML. A bare word or path needs no quotes."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as epochs=3.")
        try:
            overrides[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError as error:
            if value.startswith(("[", "{", '"', "'")):
                raise InputError(
                    f"--set {assignment}: the value is not TOML. "
                    """Quote a list like this: --set 'members=["cp4","cp5"]'"""
                ) from error
            overrides[key] = value
    return overrides


def resolve_graph(run: str, overrides: Mapping[str, Any] | None = None) -> Graph:
    """A key of `overrides` is a setting of `run`, or `PARENT.setting`."""
    root = locate(run)
    wanted: dict[str, dict[str, Any]] = {}
    for key, value in (overrides or {}).items():
        owner, _, setting = key.rpartition(".")
        wanted.setdefault(owner or root.stem, {})[setting] = value
    nodes: dict[str, Node] = {}
    paths: dict[str, Path] = {}
    changes: list[str] = []

    def visit(path: Path, descendants: tuple[Path, ...]) -> str:
        _refuse_cycle(path, descendants)
        name = path.stem
        if paths.setdefault(name, path) != path:
            raise InputError(f"{path} and {paths[name]} are both called {name}. Rename one.")
        if name in nodes:
            return name
        definition, own = _inherited(path, ()), wanted.pop(name, {})
        if not definition.method or (
            definition.method not in METHODS and ":" not in definition.method
        ):
            raise InputError(f"{path}: `method` must be one of: {', '.join(METHODS)}.")
        given = definition.settings | _with_absolute_paths(own, Path())
        settings = checked_settings(name, definition.method, given)
        defaults = msgspec.structs.fields(settings)
        declared = {field.name: field.default for field in defaults} | definition.settings
        prefix = f"{name}." if descendants else ""
        changes.extend(
            f"{prefix}{key}={_brief(key, value)}"
            for key, value in sorted(own.items())
            if msgspec.json.encode(declared[key]) != msgspec.json.encode(value)
        )
        if shipped().get(name, path) != path:
            changes.append(f"own {path.name}")
        parents = {
            parent: visit(
                locate(parent, Path() if parent in str(own) else path.parent), (*descendants, path)
            )
            for parent in settings.parents()
        }
        nodes[name] = Node(name, definition, definition.method, settings, parents)
        return name

    visit(root, ())
    if wanted:
        raise InputError(
            f"--set names {', '.join(wanted)}, but this run is built from: {', '.join(nodes)}."
        )
    return Graph(nodes, tuple(changes))


def checked_settings(name: str, method: str, given: Mapping[str, Any]) -> Settings:
    kind = captioner_type(method).settings_type
    known = list(kind.__struct_fields__)
    for key in given:
        if key not in known:
            raise InputError(
                f"{name} has no setting {key!r}.{suggestion(key, known)} "
                f"Its settings are: {', '.join(known)}."
            )
    try:
        settings = msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{name}: {str(error).replace('$.', '')}. `submission-kit show` prints the settings."
        ) from error
    settings.sources()  # Refuses an unknown encoder now, not when work has started.
    return settings


def _inherited(path: Path, heirs: tuple[Path, ...]) -> Definition:
    _refuse_cycle(path, heirs)
    own = read_definition(path)
    base = _inherited(locate(own.extends, path.parent), (*heirs, path)) if own.extends else None
    base = base or Definition()
    return msgspec.structs.replace(
        own,
        method=own.method or base.method,
        split=own.split or base.split,
        settings=base.settings | _with_absolute_paths(own.settings, path.parent),
        departures=base.departures + own.departures,
    )


def _refuse_cycle(path: Path, trail: tuple[Path, ...]) -> None:
    if path in trail:
        cycle = " -> ".join(step.stem for step in (*trail, path))
        raise InputError(f"{trail[-1]}: a run cannot be built from itself ({cycle}).")


def _with_absolute_paths(settings: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """A finished run must find its files from any folder."""
    return {
        key: str((base / Path(value).expanduser()).absolute())
        if key in PATH_SETTINGS and isinstance(value, str) and value not in PATH_KEYWORDS
        else value
        for key, value in settings.items()
    }


def _brief(key: str, value: object) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(str, value))
    return Path(str(value)).name if key in PATH_SETTINGS else str(value)
