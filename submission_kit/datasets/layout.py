"""Which file plays which part in a folder: said by `dataset.toml`, or told from the names."""

import copy
from collections import defaultdict
from pathlib import Path

import msgspec

from evaluator.errors import InputError, first_few
from evaluator.files import read_lines
from submission_kit.datasets.file_names import DEV, Kind, Role, kind_of, role_of, split_of
from submission_kit.datasets.listing import Listing

LAYOUT_FILE = "dataset.toml"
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
    """The files of one set."""

    captions: str | None = None
    images: str | None = None
    concepts: str | None = None
    manual_concepts: str | None = None

    @property
    def labels(self) -> str | None:
        """The table whose rows are the studies. The concept task's download has no captions."""
        return self.captions or self.concepts


class Layout(msgspec.Struct, forbid_unknown_fields=True):
    """A `dataset.toml`, with paths relative to it. Tables outside a `Part` serve every set."""

    name: str | None = None
    edition: int | None = None
    train: Part = msgspec.field(default_factory=Part)
    val: Part = msgspec.field(default_factory=Part)
    test: Part = msgspec.field(default_factory=Part)
    concepts: str | None = None
    manual_concepts: str | None = None
    concept_names: str | None = None
    cases: str | None = None

    def parts(self) -> dict[str, Part]:
        return {"train": self.train, "val": self.val, "test": self.test}

    @property
    def splits_by_id(self) -> bool:
        """Whether one table holds training and validation, as ImageCLEF's does from 2026."""
        if self.val.labels:
            return self.val.labels == self.train.labels
        return split_of(self.train.labels or "") != "train"


def declared_layout(root: Path) -> Layout:
    path = root / LAYOUT_FILE
    if not path.exists():
        return Layout()
    try:
        return msgspec.toml.decode("".join(read_lines(path)), type=Layout, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}. It should look like this:\n{EXAMPLE}") from error


def complete_layout(declared: Layout, listing: Listing, kind: Kind) -> Layout:
    """`declared`, with its gaps filled from the names of the real or the synthetic tables."""
    if declared.train.captions:
        return declared
    found: dict[tuple[str | None, Role | None], list[str]] = defaultdict(list)
    for table in listing.tables:
        if kind_of(table) == kind:
            found[split_of(table), role_of(table)].append(table)

    def only(role: Role, *splits: str | None) -> str | None:
        """The table of the first of `splits` that has one. It then serves nothing else."""
        split = next((split for split in splits if found[split, role]), splits[0])
        tables = found.pop((split, role))
        if len(tables) > 1:
            what = f"{split or 'shared'} {role.replace('_', ' ')}"
            raise unclear(
                listing.root, f"several files could hold the {what}: {first_few(tables)}."
            )
        return tables[0] if tables else None

    layout = copy.deepcopy(declared)
    if not any(split in ("train", "val", DEV) for split, _ in found):
        layout.train.captions = only("captions", None)
    for part, splits in ((layout.train, ["train", DEV]), (layout.val, ["val", DEV])):
        part.captions = part.captions or only("captions", *splits)
        part.concepts = part.concepts or only("concepts", *splits)
        part.manual_concepts = part.manual_concepts or only("manual_concepts", *splits)
    test = layout.test
    test.captions = test.captions or only("captions", "test") or only("ids", "test")
    test.concepts = test.concepts or only("concepts", "test")
    test.manual_concepts = test.manual_concepts or only("manual_concepts", "test")
    layout.concepts = layout.concepts or only("concepts", None)
    layout.manual_concepts = layout.manual_concepts or only("manual_concepts", None)
    layout.cases = layout.cases or only("cases", None)
    return layout


def unclear(root: Path, cause: str) -> InputError:
    return InputError(f"{root}: {cause}\nSettle it with a {LAYOUT_FILE} there, such as:\n{EXAMPLE}")
