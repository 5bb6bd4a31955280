"""What the name of a file or folder tells about its part in a data set."""

import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal

from evaluator.formats.split_names import SPLIT_NAMES

Kind = Literal["real", "synthetic"]
KINDS: tuple[Kind, ...] = ("real", "synthetic")
Role = Literal["captions", "ids", "concepts", "manual_concepts", "concept_names", "cases"]

SYNTHETIC_WORDS = {"synth", "synthetic"}
# Beside a training set, `dev` is the validation set. Without one, it is both.
DEV = "dev"
SET_WORDS = SPLIT_NAMES | {"dev": DEV, "development": DEV}


@lru_cache(maxsize=4096)
def words_in(name: str) -> frozenset[str]:
    """`TestSet_444` has the words `test`, `set` and `444`."""
    return frozenset(map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)))


def topic_of(table: str) -> frozenset[str]:
    """The words of a table's own name that do not say which set it belongs to."""
    return words_in(PurePosixPath(table).stem).difference(SET_WORDS, SYNTHETIC_WORDS, KINDS)


def kind_of(path: str) -> Kind:
    return "synthetic" if words_in(path) & SYNTHETIC_WORDS else "real"


def split_of(path: str) -> str | None:
    """`train`, `val`, `dev` or `test`, from the innermost name in `path` that has one of them."""
    return split_and_place(path)[0]


def split_and_place(path: str) -> tuple[str | None, str]:
    """The set that `path` belongs to, and the start of `path` up to the name that says so."""
    while path:
        parent, _, name = path.rpartition("/")
        splits = {SET_WORDS[word] for word in words_in(name) if word in SET_WORDS}
        if len(splits := splits - {DEV} or splits) == 1:
            return splits.pop(), path
        path = parent
    return None, ""


def role_of(table: str) -> Role | None:
    words = {word.removesuffix("s") for word in topic_of(table)}
    if words & {"license", "licence", "readme", "submission"}:
        return None
    if words & {"name", "mapping"}:
        return "concept_names" if words & {"cui", "concept"} else None
    if "manual" in words:
        return "manual_concepts" if "concept" in words else None
    if words & {"list", "id"}:
        return None if "concept" in words else "ids"
    if "concept" in words:
        return "concepts"
    if words == {"case"}:
        return "cases"
    return "captions" if "caption" in words or not words else None
