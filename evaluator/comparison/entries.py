"""What a user gives to `compare`, gathered into named systems."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import cast

from evaluator.errors import InputError, first_few
from evaluator.formats.caption_files import Captions
from evaluator.formats.ids import repeated
from evaluator.results.folder import RECORD
from evaluator.results.record import Result, read_result

Source = Captions | Result
# One source, several, or each row's name with its source or with a source for each seed.
Sources = Source | Sequence[Source | tuple[str, Source]] | Mapping[str, Source | Sequence[Source]]

_FOLDERS_OF_A_PATH = re.compile(r"(?<![\w.:/~])(?:[A-Z]:\\|/)(?:[^/\\;,:\"']+[/\\])+")


@dataclass(frozen=True)
class Entry:
    """One set of predictions: a finished run, or else `captions`.

    Attributes:
        position: Its place among all that were given.
        name: The row's name, if the user gave one.
    """

    position: int
    name: str | None
    path: Path | None
    run: Result | None
    captions: Captions


def read_entries(sources: Sources) -> list[Entry]:
    entries = [_entry(at, name, source) for at, (name, source) in enumerate(_named(sources))]
    if not entries:
        raise InputError("There is nothing to compare. Name at least one result.")
    if twice := repeated(str(entry.path.resolve()) for entry in entries if entry.path):
        raise InputError(f"{first_few(twice)} is given more than once. Name each result once.")
    return entries


def systems(entries: Sequence[Entry], over_seeds: bool) -> dict[str, list[Entry]]:
    """The entries of each row, by its label.

    Entries share a row if they share a name, or if they are runs that differ only in their seeds.
    """
    groups: list[list[Entry]] = []
    for entry in sorted(entries, key=lambda entry: entry.name is None):
        home = next((group for group in groups if _belongs(entry, group, over_seeds)), None)
        if home is None:
            groups.append([entry])
        else:
            home.append(entry)
    groups.sort(key=lambda group: min(entry.position for entry in group))
    return dict(zip(_labels(groups), groups, strict=True))


def without_folders(text: str) -> str:
    """`text` with each absolute path cut down to its last part."""
    return _FOLDERS_OF_A_PATH.sub("", text)


def _named(sources: Sources) -> list[tuple[str | None, Source]]:
    if isinstance(sources, Mapping):
        return [
            (str(name), source)
            for name, given in sources.items()
            for source in (given if isinstance(given, list | tuple) else [cast(Source, given)])
        ]
    if isinstance(sources, str | PathLike | Result) or hasattr(sources, "to_numpy"):
        return [(None, cast(Source, sources))]
    return [source if isinstance(source, tuple) else (None, source) for source in sources]


def _entry(position: int, name: str | None, source: Source) -> Entry:
    source = source.folder if isinstance(source, Result) else source
    if not isinstance(source, str | PathLike):
        return Entry(position, name, None, None, source)
    path = Path(source).parent if Path(source).name == RECORD else Path(source)
    run = read_result(path) if path.is_dir() else None
    if run and run.record.trial:
        raise InputError(f"{path} is a trial, whose scores mean nothing. Run it without --trial.")
    return Entry(position, name, path, run, path)


def _belongs(entry: Entry, group: Sequence[Entry], over_seeds: bool) -> bool:
    records = [other.run.record for other in group if other.run]
    record = entry.run.record if entry.run else None
    is_new_seed = record is not None and all(
        other.system == record.system and other.seed != record.seed for other in records
    )
    if entry.name is None:
        return over_seeds and bool(records) and is_new_seed
    if entry.name == group[0].name and record and not is_new_seed:
        raise InputError(
            f"The runs named {entry.name!r} are not one system with different seeds. "
            "Give each a name of its own."
        )
    return entry.name == group[0].name


def _labels(groups: Sequence[Sequence[Entry]]) -> list[str]:
    """Each row's label. Rows with the same one are told apart by the ends of their paths."""
    labels = list(map(_label, groups))
    rows_of = defaultdict(list)
    for row, label in enumerate(labels):
        rows_of[label].append(row)
    for label, rows in rows_of.items():
        if len(rows) > 1:
            firsts = [groups[row][0] for row in rows]
            for row, entry, mark in zip(rows, firsts, _marks(firsts), strict=True):
                labels[row] = entry.name or f"{label} ({mark})"
    if twice := repeated(labels):
        raise InputError(f"Two rows are called {twice[0]!r}. Name them, as in NAME=PATH.")
    return labels


def _label(group: Sequence[Entry]) -> str:
    first = group[0]
    if first.name is not None:
        return first.name
    if first.run:
        record = first.run.record
        return without_folders(record.system_label if group[1:] else record.label)
    if first.path:
        return first.path.stem
    name = getattr(first.captions, "name", None)  # That of a pandas Series.
    return name if isinstance(name, str) else f"system {first.position + 1}"


def _marks(entries: Sequence[Entry]) -> list[str]:
    """The fewest last parts of their paths that differ."""
    parts = [e.path.resolve().parts[1:] if e.path else (str(e.position + 1),) for e in entries]
    for depth in range(1, max(map(len, parts)) + 1):
        marks = ["/".join(each[-depth:]) for each in parts]
        if not repeated(marks):
            break
    return marks
