"""From an id to its image, wherever that lies in a data set's folder."""

import filecmp
import posixpath
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from evaluator.errors import first_few
from evaluator.formats.ids import bare_id
from submission_kit.datasets.file_names import DEV, kind_of, split_of
from submission_kit.datasets.layout import unclear
from submission_kit.datasets.listing import Listing
from submission_kit.store.file_memo import file_stamp

Place = tuple[str, str]
"""A folder, relative to the data set's, and the name of an image in it."""


class Found(NamedTuple):
    """The images of some ids. `paths` has an entry even for those that are `lacking` one."""

    paths: list[Path]
    folders: set[str]
    lacking: list[str]


class ImageIndex:
    """The images of some folders by id. `home` is where one that is not found should have been."""

    def __init__(self, listing: Listing, folders: list[str], home: str) -> None:
        self.root, self.home = listing.root, listing.root / home
        self.names = {folder: listing.images[folder] for folder in folders}
        self._directories = {folder: listing.root / folder for folder in folders}
        self._places: dict[str, list[Place]] = defaultdict(list)
        for folder, names in self.names.items():
            for name in names:
                self._places[bare_id(name)].append((folder, name))

    def find(self, ids: dict[str, str], split: str, table: str) -> Found:
        """The image of each id. `ids` maps each to its bare id.

        Where an id has several images, the set's own folder wins, and then the one nearest to
        the `table` that lists it. A run that needs a missing image reports its absence.
        """

        @cache
        def rank(folder: str) -> tuple[int, int]:
            shared = posixpath.commonpath([folder, table]) if folder and table else ""
            return {split: 2, DEV: 1}.get(split_of(folder) or "", 0), len(shared)

        paths, used, lacking = [], set(), []
        for name, bare in ids.items():
            places = self._places.get(bare) or self._along(bare)
            if not places:
                lacking.append(name)
                paths.append(self._assumed(name))
                continue
            folder, file = places[0] if len(places) == 1 else self._best(name, places, rank)
            paths.append(self._directories[folder] / file)
            used.add(folder)
        return Found(
            paths, used, [name for name in lacking if file_stamp(str(self._assumed(name))) is None]
        )

    def _assumed(self, name: str) -> Path:
        bare = bare_id(name)
        return self.home / (f"{bare}.jpg" if name == bare else name)

    def _along(self, bare: str) -> list[Place]:
        """The images of an id such as `patient7/scan`, which is the end of their path."""
        *folders, stem = [part for part in bare.replace("\\", "/").split("/") if part != "."] or [
            ""
        ]
        if not folders:
            return self._places.get(stem, [])
        end = f"/{'/'.join(folders).lstrip('/')}"
        places = self._by_last_folder.get((folders[-1], stem), [])
        return [place for place in places if bare_id(f"{self.root}/{place[0]}").endswith(end)]

    @cached_property
    def _by_last_folder(self) -> dict[tuple[str, str], list[Place]]:
        places = defaultdict(list)
        for bare, found in self._places.items():
            for place in found:
                places[bare_id(posixpath.basename(place[0])), bare].append(place)
        return places

    def _best(
        self, name: str, places: list[Place], rank: Callable[[str], tuple[int, int]]
    ) -> Place:
        ranks = [(file == name, rank(folder)) for folder, file in places]
        top = max(ranks)
        if ranks.count(top) == 1:
            return places[ranks.index(top)]
        best = sorted(place for place, own in zip(places, ranks, strict=True) if own == top)
        first, *others = (self.root.joinpath(*place) for place in best)
        if not all(same_content(first, other) for other in others):
            rivals = first_few([posixpath.join(*place) for place in best])
            raise unclear(self.root, f"different images have the id {name}: {rivals}.")
        return best[0]


def index_of_kind(listing: Listing, kind: str) -> ImageIndex:
    """An index of only the real or only the synthetic images, unless they share their folders."""
    folders = [folder for folder in listing.images if kind_of(folder) == kind]
    return ImageIndex(listing, folders or list(listing.images), "images")


def same_content(first: Path, second: Path) -> bool:
    return first == second or (
        first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)
    )
