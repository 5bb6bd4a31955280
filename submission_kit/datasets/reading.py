"""The studies of a folder's sets, and an account of the files that they came from."""

import os
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations
from pathlib import Path

from evaluator.errors import InputError, first_few
from evaluator.formats.caption_files import read_captions, read_captions_or_ids
from evaluator.formats.concept_lists import split_concepts
from evaluator.formats.ids import bare_id, describe, numeric_order, repeated
from evaluator.formats.split_names import SPLIT_NAMES
from submission_kit.datasets.dataset import Study
from submission_kit.datasets.file_names import Kind, kind_of, split_and_place
from submission_kit.datasets.image_index import ImageIndex, index_of_kind
from submission_kit.datasets.labels import read_by_bare_id
from submission_kit.datasets.layout import LAYOUT_FILE, Layout, Part, unclear
from submission_kit.datasets.listing import Listing, list_folder

Rows = dict[str, str | None]

_VAL_WORDS = "|".join(word for word, split in SPLIT_NAMES.items() if split == "val")
_VALIDATION_ID = re.compile(f"(?<![a-z])(?:{_VAL_WORDS})(?![a-z])")


@dataclass
class Account:
    """What `Dataset` says about its files, collected while they are read."""

    files: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    test_order: list[str] = field(default_factory=list)


class SetReader:
    """Reads the real or the synthetic sets of a folder. No table is read twice."""

    def __init__(self, listing: Listing, layout: Layout, kind: Kind, account: Account) -> None:
        self.listing, self.root, self.layout = listing, listing.root, layout
        self.kind, self.account = kind, account
        self._index = cache(self._make_index)
        self._table = cache(lambda table: read_by_bare_id(self.root / table))

    def read(self, *, labelled: bool, test: bool) -> dict[str, list[Study]]:
        rows = self._labelled_rows() if labelled else {}
        if test:
            rows["test"] = self._test_rows()
        ids = {split: {name: bare_id(name) for name in part} for split, part in rows.items()}
        bare = {split: set(part.values()) for split, part in ids.items()}
        for split, part in ids.items():
            if len(bare[split]) < len(part):
                twice = describe(repeated(part.values()), "repeated")
                raise InputError(f"{self.root}: {split} has {twice}. Keep one row for each image.")
        roles = ("concepts", "manual_concepts", "cases")
        labels = {role: self._labels(role, bare) for role in roles}
        return {
            split: self._studies(split, part, ids[split], *(labels[role][split] for role in roles))
            for split, part in rows.items()
        }

    def _labelled_rows(self) -> dict[str, Rows]:
        train = self._rows("train", self.layout.train)
        if not self.layout.splits_by_id:
            return {"train": train, "val": self._rows("val", self.layout.val)}
        val = {name: text for name, text in train.items() if _VALIDATION_ID.search(name.lower())}
        if len(val) == len(train):
            raise unclear(self.root, f"{self.layout.train.labels} has validation ids only.")
        if val:
            self._record(
                "val captions" if self.layout.train.captions else "val concepts",
                self.layout.train.labels,
            )
        return {
            "train": {name: text for name, text in train.items() if name not in val},
            "val": val,
        }

    def _rows(self, split: str, part: Part) -> Rows:
        if part.captions:
            self._record(f"{split} captions", part.captions)
            return dict(read_captions(self.root / part.captions))
        return dict.fromkeys(self._table(part.concepts)) if part.concepts else {}

    def _test_rows(self) -> Rows:
        part = self.layout.test
        if not part.captions:
            return dict.fromkeys(self._ids_in_test_folder())
        rows = read_captions_or_ids(self.root / part.captions)
        self.account.test_order.append(f"as in {self._relative(part.captions)}")
        listed = {re.split(r"[/\\]", bare_id(name))[-1] for name in rows}
        for place, ids in self._ids_by_test_folder(None).items():
            if unlisted := sorted(ids - listed):
                self.account.notes.append(
                    f"{place}/ has {describe(unlisted, 'unlisted')}, left out.",
                )
        if not any(rows.values()):  # The organisers' list has a column of empty captions.
            self._record("test ids", part.captions)
            return dict.fromkeys(rows)
        self._record("test captions", part.captions)
        if bare := [name for name, caption in rows.items() if caption is None]:
            self.account.notes.append(
                f"{len(bare):,} of {len(rows):,} test rows have no caption: {first_few(bare, 3)}."
            )
        return rows

    def _ids_by_test_folder(self, declared: str | None) -> dict[str, set[str]]:
        names = self._index(declared).names if declared else self.listing.images
        places = {declared: [*names]} if declared else folders_named_test(self.listing, self.kind)
        return {
            place: {bare_id(name) for folder in folders for name in names[folder]}
            for place, folders in places.items()
        }

    def _ids_in_test_folder(self) -> list[str]:
        found = self._ids_by_test_folder(self.layout.test.images)
        place, ids = next(iter(found.items()))
        if any(others != ids for others in found.values()):
            raise unclear(
                self.root, f"several folders could be the test set: {first_few([*found])}."
            )
        self.account.test_order.append(f"by the numbers in the names in {self._relative(place)}")
        return sorted(ids, key=numeric_order)

    def _labels(self, role: str, ids: dict[str, set[str]]) -> dict[str, dict[str, str]]:
        """Each set's rows of one role. Any table may label any id that only one set has."""
        own = {split: getattr(self.layout.parts()[split], role, None) for split in ids}
        shared = getattr(self.layout, role)
        overlaps = {(one, other): ids[one] & ids[other] for one, other in combinations(ids, 2)}
        in_two_sets = set().union(*overlaps.values())
        is_joint = self.layout.splits_by_id and ids.get("val") and not own["val"]
        merged: dict[str, str] = {}
        for split, table in {"": shared, **own}.items():
            if not table:
                continue
            served = "train and val" if split == "train" and is_joint else split
            self._record(f"{served} {role.replace('_', ' ')}".strip(), table)
            rows = self._table(table)
            for (one, other), both in overlaps.items():
                if not split and (ambiguous := sorted(both & rows.keys())):
                    raise InputError(
                        f"{self.root / table} has rows for ids that are in both {one} and {other}: "
                        f"{first_few(ambiguous)}. Give each image one set and an id of its own."
                    )
            if unknown := sorted(set(rows).difference(*ids.values())):
                self.account.notes.append(
                    f"{self._relative(table)} has {describe(unknown, 'unknown')}, left out."
                )
            merged |= rows
        if not in_two_sets:
            return dict.fromkeys(ids, merged)
        merged = {name: text for name, text in merged.items() if name not in in_two_sets}
        return {split: merged | self._table(own[split]) if own[split] else merged for split in ids}

    def _studies(
        self,
        split: str,
        rows: Rows,
        ids: dict[str, str],
        concepts: dict[str, str],
        manual: dict[str, str],
        cases: dict[str, str],
    ) -> list[Study]:
        if not rows:
            return []
        part = self.layout.parts()[split]
        if split == "val" and self.layout.splits_by_id and not part.images:
            part = self.layout.train
        paths, folders, lacking = self._index(part.images).find(
            ids, split, self._relative(part.labels or "")
        )
        if lacking:
            self._report_lacking(split, rows, lacking, part.labels or "")
        if folders:
            self.account.folders |= folders
            self._record(f"{split} images", posixpath.commonpath(list(folders)))
        listed = cache(lambda text: None if text is None else split_concepts(text))
        return [
            Study(
                name,
                (path,),
                caption,
                listed(concepts.get(bare)),
                cases.get(bare, "").strip() or None,
                listed(manual.get(bare)),
            )
            for (name, caption), bare, path in zip(rows.items(), ids.values(), paths, strict=True)
        ]

    def _report_lacking(self, split: str, rows: Rows, lacking: list[str], table: str) -> None:
        """A row without an image may be no study at all, but a title above the others."""
        first, with_image = next(iter(rows)), rows.keys() - lacking
        is_prose = " " in first and not any(" " in name for name in with_image)
        if with_image and first == lacking[0] and not rows[first] and is_prose:
            raise InputError(
                f"{self.root / table}: {first[:60]!r} has no image and looks like a title. "
                "Delete it, or put a header such as `id` or `id,caption` below it."
            )
        self.account.notes.append(f"No image was found for {describe(lacking, split)}.")

    def _make_index(self, declared: str | None) -> ImageIndex:
        if declared is None:
            return index_of_kind(self.listing, self.kind)
        if not (self.root / declared).is_dir():
            raise InputError(
                f"{self.root / declared}: no such folder. Correct `images` in {LAYOUT_FILE}."
            )
        start = self._relative(declared)
        listing = list_folder(self.root, "" if start == "." else start)
        return ImageIndex(listing, list(listing.images), start)

    def _record(self, purpose: str, path: str | None) -> None:
        prefix = "synthetic " if self.kind == "synthetic" else ""
        self.account.files[prefix + purpose] = self._relative(path or "")

    def _relative(self, path: str) -> str:
        return Path(os.path.relpath(self.root / path, self.root)).as_posix()


def folders_named_test(listing: Listing, kind: Kind) -> dict[str, list[str]]:
    """The folders with images at or below each folder that is named for the test set."""
    places = defaultdict(list)
    for folder in listing.images:
        split, place = split_and_place(folder)
        if split == "test" and kind_of(folder) == kind:
            places[place].append(folder)
    return places
