"""Finding and reading definition files. Listing them imports no method."""

import difflib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from evaluator.errors import InputError
from evaluator.results.record import Published
from submission_kit.datasets.dataset import SplitMode


class Definition(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Attributes:
    extends: a run to take the method, split, settings and departures from.
    departures: what is the kit's choice and not the paper's.
    """

    description: str = ""
    method: str | None = None
    extends: str | None = None
    split: SplitMode | None = None
    settings: dict[str, Any] = {}
    departures: tuple[str, ...] = ()
    published: tuple[Published, ...] = ()


@cache
def shipped() -> dict[str, Path]:
    """The kit's runs by name: campaign by campaign, and cp2 before cp10."""

    def order(path: Path) -> tuple[str, str]:
        return path.parent.name, re.sub(r"\d+", lambda number: number[0].zfill(4), path.stem)

    paths = Path(str(files("submission_kit.runs"))).glob("*/*.toml")
    return {path.stem: path for path in sorted(paths, key=order)}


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
