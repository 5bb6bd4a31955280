"""A run with everything that it is built from, its settings checked and `--set` applied."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from evaluator.errors import InputError
from evaluator.user_code import source_file
from submission_kit.captioners.base import Captioner, Settings
from submission_kit.definitions.catalogue import Definition, locate, read_definition, shipped
from submission_kit.definitions.methods import checked_settings, method_type, tasks_of
from submission_kit.definitions.paths import anchored, shortened


@dataclass(frozen=True)
class Node:
    """One run of a graph.

    Attributes:
        parents: The graph's name for each run in `settings.parents()`, which may be a file's path.
    """

    name: str
    method: str
    task: str
    settings: Settings
    parents: dict[str, str]
    definition: Definition = field(default_factory=Definition)

    @classmethod
    def restored(
        cls, name: str, method: str, task: str, settings: Mapping[str, Any], *rest: Any
    ) -> Self:
        """A node from plain data, as a record holds it."""
        checked = checked_settings(name, method_type(method, task).settings_type, settings)
        return cls(name, method, task, checked, *rest)

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's node has to load a user's file before it knows the class of these settings.
        plain = (self.name, self.method, self.task, msgspec.to_builtins(self.settings))
        return self.restored, (*plain, self.parents, self.definition)

    # Both are kept, so that an edit to a user's file changes nothing in a run under way.
    @cached_property
    def kind(self) -> type[Captioner]:
        return method_type(self.method, self.task)

    @cached_property
    def version(self) -> str:
        return self.kind.code_version(self.settings)

    @property
    def method_name(self) -> str:
        """`method` without the folder of a user's file."""
        file = source_file(self.method)
        return f"{file.name}:{self.kind.__name__}" if file else self.method


@dataclass(frozen=True)
class Graph:
    """`nodes` has parents before their children. `changes` says what makes this a variant."""

    nodes: dict[str, Node]
    changes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def root(self) -> Node:
        return next(reversed(self.nodes.values()))

    def values(self, keys: Iterable[str]) -> dict[str, Any]:
        """Those of the run's settings, and of its `PARENT.setting`s, that have an effect."""
        nodes = {"": self.root} | {f"{name}.": node for name, node in self.nodes.items()}
        known = {
            prefix + name: value
            for prefix, node in nodes.items()
            for name, value in msgspec.to_builtins(node.settings).items()
        }
        return {key: known[key] for key in keys if key in known}

    @property
    def readable(self) -> bool:
        return all(node.kind.readable for node in self.nodes.values())

    @property
    def departures(self) -> list[str]:
        nodes = reversed(self.nodes.values())
        return list(dict.fromkeys(line for node in nodes for line in node.definition.departures))


class _Given(NamedTuple):
    """A setting as it was written, and the folder that a path in it is relative to."""

    value: Any
    folder: Path


def resolve_graph(run: str | Path, overrides: Mapping[str, Any] | None = None) -> Graph:
    """A key of `overrides` is a setting of `run`, or `PARENT.setting`."""
    root = locate(str(run))
    resolver = _Resolver()
    for key, value in (overrides or {}).items():
        owner, _, setting = key.rpartition(".")
        resolver.overrides.setdefault(owner or root.stem, {})[setting] = _Given(value, Path())
    resolver.visit(root, ())
    if resolver.overrides:
        raise InputError(
            f"A setting is for {', '.join(resolver.overrides)}, but this run is built from: "
            f"{', '.join(resolver.nodes)}."
        )
    return Graph(resolver.nodes, tuple(resolver.changes), tuple(resolver.notes))


class _Resolver:
    """Walks from a run to its parents, and uses up each one's overrides."""

    def __init__(self) -> None:
        self.overrides: dict[str, dict[str, _Given]] = {}
        self.nodes: dict[str, Node] = {}
        self.files: dict[str, Path] = {}
        self.changes: list[str] = []
        self.notes: list[str] = []

    def visit(self, path: Path, children: tuple[Path, ...]) -> Node:
        _refuse_cycle(path, children)
        name = path.stem
        if self.files.setdefault(name, path) != path:
            raise InputError(f"{path} and {self.files[name]} are both called {name}. Rename one.")
        if name in self.nodes:
            return self.nodes[name]
        definition, declared = _inherited(path, ())
        if definition.method is None:
            raise InputError(f"{path}: give a `method`, or a run that it `extends`.")
        own = self.overrides.pop(name, {})
        for key in [key for key in declared if "." in key]:
            owner, _, setting = key.rpartition(".")
            self.overrides.setdefault(owner, {}).setdefault(setting, declared.pop(key))
        given = declared | own

        def parent(spelling: str) -> Node:
            folders = (at for value, at in given.values() if spelling in _listed(value))
            return self.visit(locate(spelling, next(folders, path.parent)), (*children, path))

        position, tasks = len(self.changes), tasks_of(definition.method)
        task = definition.task or tasks[0]
        members = _listed(given["members"].value) if "members" in given else []
        if definition.task is None and len(tasks) > 1 and members:
            task = parent(str(members[0])).task  # An ensemble answers its members' task.
        kind = method_type(definition.method, task).settings_type
        settings = checked_settings(name, kind, _values(given, kind))
        settings.sources()  # Refuses an unknown encoder now, not when work has started.

        changes = _changes(settings, _values(declared, kind), own)
        changes = [f"{name}.{change}" if children else change for change in changes]
        changes += [f"own {path.name}"] if shipped().get(name, path) != path else []
        self.changes[position:position] = changes
        retired = [key for key in given if key in kind.retired]
        self.notes += [
            f"{name}'s setting {key} has no effect: {kind.retired[key]}" for key in retired
        ]

        parents = {spelling: parent(spelling) for spelling in settings.parents()}
        for spelling, found in parents.items():
            needed = "concepts" if spelling in settings.concept_parents() else task
            if found.task != needed:
                raise InputError(
                    f"{name} needs {needed} from {found.name}, which gives {found.task}."
                )
        names = {spelling: found.name for spelling, found in parents.items()}
        self.nodes[name] = Node(name, definition.method, task, settings, names, definition)
        return self.nodes[name]


def _inherited(path: Path, heirs: tuple[Path, ...]) -> tuple[Definition, dict[str, _Given]]:
    """A definition with what it takes from the one that it extends, and its settings."""
    _refuse_cycle(path, heirs)
    own = read_definition(path)
    base, settings = Definition(), dict[str, _Given]()
    if own.extends:
        base, settings = _inherited(locate(own.extends, path.parent), (*heirs, path))
        if base.formerly and base.method and not own.method:
            kind = method_type(base.method, base.task or tasks_of(base.method)[0]).settings_type
            if not own.settings.keys() <= set(kind.__struct_fields__):
                base, settings = _inherited(locate(base.formerly), (*heirs, path))
    method = own.method
    if method and (file := source_file(method)):
        method = f"{path.parent / file}:{method.rpartition(':')[2]}"
    merged = msgspec.structs.replace(
        own,
        method=method or base.method,
        task=own.task or base.task,
        split=own.split or base.split,
        split_seed=base.split_seed if own.split_seed is None else own.split_seed,
        departures=base.departures + own.departures,
    )
    return merged, settings | {key: _Given(v, path.parent) for key, v in own.settings.items()}


def _refuse_cycle(path: Path, trail: tuple[Path, ...]) -> None:
    if path in trail:
        cycle = " -> ".join(step.stem for step in (*trail, path))
        raise InputError(f"{trail[-1]}: a run cannot be built from itself ({cycle}).")


def _values(given: Mapping[str, _Given], kind: type[Settings]) -> dict[str, Any]:
    return {
        key: anchored(value, folder) if key in kind.paths else value
        for key, (value, folder) in given.items()
    }


def _changes(settings: Settings, declared: Mapping[str, Any], own: Mapping[str, Any]) -> list[str]:
    """`key=value` for each override that differs from the definition."""
    values = msgspec.to_builtins(settings)
    before = {about.name: about.default for about in msgspec.structs.fields(settings)} | {
        **declared
    }
    return [
        f"{key}={'+'.join(map(str, _listed(shortened(values[key]))))}"
        for key in sorted(own.keys() & values.keys())
        if _listed(values[key]) != _listed(before[key])
    ]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
