"""Which file plays which part in a folder: said by `dataset.toml`, or told from the names."""

import os
import re
from collections import defaultdict
from pathlib import Path

import msgspec

from evaluator.editions import EDITIONS
from evaluator.errors import InputError, first_few

LAYOUT_FILE = "dataset.toml"
TABLE_SUFFIXES = {".tsv", ".csv", ".txt"}
SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
EXAMPLE = """\
    edition = 2021                      # optional
    [train]
    captions = "Training_Set_Caption.csv"
    images = "Training-Images"          # optional
    [val]                               # optional
    captions = "Validation_Set_Caption.csv"
    [test]
    images = "Test-Images"              # or: captions = a file of ids, with or without captions"""


class Part(msgspec.Struct, forbid_unknown_fields=True):
    captions: str | None = None
    images: str | None = None
    concepts: str | None = None


class Layout(msgspec.Struct, forbid_unknown_fields=True):
    """Paths are relative to the data set's folder."""

    name: str | None = None
    edition: int | None = None
    train: Part = msgspec.field(default_factory=Part)
    val: Part = msgspec.field(default_factory=Part)
    test: Part = msgspec.field(default_factory=Part)
    concepts: str | None = None
    cases: str | None = None

    def parts(self) -> dict[str, Part]:
        return {"train": self.train, "val": self.val, "test": self.test}


def find_layout(root: Path) -> Layout:
    layout = _declared(root / LAYOUT_FILE)
    if layout.train.captions is None:
        _fill_from_names(layout, root)
    if layout.edition is not None and layout.edition not in EDITIONS:
        raise InputError(
            f"{root / LAYOUT_FILE}: edition {layout.edition} is unknown. "
            f"Use one from {min(EDITIONS)} to {max(EDITIONS)}."
        )
    return layout


def split_named_by(relative: Path) -> str | None:
    """The set that the innermost telling name in a path belongs to."""
    for name in reversed(relative.parts):
        splits = {SPLIT_WORDS[word] for word in _words(name) if word in SPLIT_WORDS}
        if len(splits) == 1:
            return splits.pop()
    return None


def unclear(root: Path, cause: str) -> InputError:
    return InputError(f"{root}: {cause}\nSettle it with a {LAYOUT_FILE} there, such as:\n{EXAMPLE}")


def _declared(path: Path) -> Layout:
    if not path.exists():
        return Layout()
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Layout)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}. It should look like this:\n{EXAMPLE}") from error


def _fill_from_names(layout: Layout, root: Path) -> None:
    tables = _tables(root)
    found: dict[tuple[str | None, str | None], list[Path]] = defaultdict(list)
    for table in tables:
        found[split_named_by(table), _role(table)].append(table)

    def only(split: str | None, role: str) -> str | None:
        files = found[split, role]
        if len(files) > 1:
            raise unclear(root, f"several files could hold the {split} {role}: {first_few(files)}.")
        return str(files[0]) if files else None

    for split, part in layout.parts().items():
        part.captions = part.captions or only(split, "captions")
        part.concepts = part.concepts or only(split, "concepts")
    layout.test.captions = layout.test.captions or only("test", "ids")
    layout.concepts = layout.concepts or only(None, "concepts")
    layout.cases = layout.cases or only(None, "cases")
    labels = layout.train.captions or layout.train.concepts
    if labels is None:
        seen = first_few(tables, 10) or "no .tsv, .csv or .txt file"
        raise unclear(root, f"no training captions, such as train.tsv. Found: {seen}.")
    layout.edition = layout.edition or _edition(root, Path(labels))


def _tables(root: Path) -> list[Path]:
    tables = []
    for folder, subfolders, names in os.walk(root):
        # A run folder holds a test.tsv of its own.
        if Path(folder) != root and ("result.json" in names or ".lock" in names):
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        tables += [
            Path(folder, name).relative_to(root)
            for name in names
            if name[-4:].lower() in TABLE_SUFFIXES and not name.startswith(".")
        ]
    return sorted(tables)


def _role(table: Path) -> str | None:
    words = {word.removesuffix("s") for word in _words(table.stem) if word not in SPLIT_WORDS}
    if words & {"manual", "license", "readme", "mapping", "name", "submission"}:
        return None
    if words & {"list", "id"}:
        return None if "concept" in words else "ids"
    if "concept" in words:
        return "concepts"
    if words == {"case"}:
        return "cases"
    return "captions" if "caption" in words or not words else None


def _edition(root: Path, labels: Path) -> int | None:
    words = set(_words(labels.stem))
    if words <= set(SPLIT_WORDS):
        return None  # The plain layout belongs to no campaign.
    if {"training", "set"} <= words and words & {"caption", "concepts"}:
        return 2021
    for name in (labels.stem, str(labels.parent), root.name):
        years = {int(word) for word in _words(name) if word.isdigit()} & set(EDITIONS)
        if len(years) == 1:
            return years.pop()
    return 2024 if words in ({"train", "captions"}, {"train", "concepts"}) else None


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]
