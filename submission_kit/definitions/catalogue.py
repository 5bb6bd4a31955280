"""Finding and reading definition files. Listing them imports no method."""

import difflib
from collections import defaultdict
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from evaluator.errors import InputError
from evaluator.formats.ids import numeric_order
from evaluator.results.record import Published
from submission_kit.datasets.splits import SplitMode

# The folders of `runs/`, in the order in which they are listed.
GROUPS = {
    "recommended": "Recommended for an entry",
    "kit": "The kit's other runs",
    "imageclef-2021": "ImageCLEF 2021",
    "iu-xray": "IU X-Ray",
    "imageclef-2018": "ImageCLEF 2018",
}


class Definition(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A run, as its TOML file declares it.

    Attributes:
        method: One of the kit's, or a user's own as `mine.py:Class` or `package.module:Class`.
        extends: A run to take the method, task, split, settings and departures from.
        formerly: The run that had this one's name before. A stored definition that extends this
            name with that run's settings still gets that run.
        task: By default the method's, or for an ensemble its members'.
        split_seed: Deals the split, whatever the seed. A tuned definition keeps its dev set so.
        departures: What is the kit's choice and not the paper's.
    """

    description: str = ""
    method: str | None = None
    extends: str | None = None
    formerly: str | None = None
    task: Literal["captions", "concepts"] | None = None
    split: SplitMode | None = None
    split_seed: Annotated[int, msgspec.Meta(ge=0)] | None = None
    settings: dict[str, Any] = {}
    departures: tuple[str, ...] = ()
    published: tuple[Published, ...] = ()


@cache
def shipped() -> dict[str, Path]:
    """The kit's runs by name: group by group, and cp2 before cp10."""

    def order(path: Path) -> tuple[int, object]:
        return [*GROUPS, path.parent.name].index(path.parent.name), numeric_order(path.stem)

    paths = Path(str(files("submission_kit.runs"))).glob("*/*.toml")
    return {path.stem: path for path in sorted(paths, key=order)}


def grouped() -> dict[str, list[str]]:
    """The names of the kit's runs under each group's title."""
    groups = defaultdict(list)
    for name, path in shipped().items():
        groups[GROUPS.get(path.parent.name, path.parent.name)].append(name)
    return groups


def locate(run: str, beside: Path = Path()) -> Path:
    """The file of a run, given by name or by a path that is relative to `beside`."""
    if run.lower() in shipped():
        return shipped()[run.lower()]
    path = beside / Path(run).expanduser()
    if path.suffix.lower() == ".toml":
        if not path.is_file():
            raise InputError(f"{path}: no such definition file.")
        return path.resolve()
    raise InputError(
        f"Unknown run {run!r}.{suggestion(run, list(shipped()))} "
        "`submission-kit runs` lists them; a file of your own ends in .toml."
    )


def read_definition(path: Path) -> Definition:
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Definition)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        keys = ", ".join(Definition.__struct_fields__)
        raise InputError(f"{path}: {error}. A definition is TOML with the keys {keys}.") from error


def suggestion(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f" Did you mean {close[0]}?" if close else ""
