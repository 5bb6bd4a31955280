"""One walk through a data set's folder. Paths stay text, as there may be a million of them."""

import os
import posixpath
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import is_litter
from evaluator.formats.ids import is_image
from evaluator.results.folder import LOCK, RECORD
from submission_kit.datasets.file_names import kind_of, split_of

TABLE_SUFFIXES = (".tsv", ".csv", ".txt")
THUMBNAIL_CACHES = {"Thumbs.db", "desktop.ini"}
# A run's folder holds a test.tsv of its own.
RUN_MARKERS = {RECORD, LOCK, ".lock"}  # The last is the lock of format 1.
LISTED_ALIKE = 5


@dataclass
class Listing:
    """The files below `root`. Paths are relative to it, and its own is the empty string.

    Attributes:
        images: the names of the images in each folder that has any.
        others: files that are neither images nor tables.
        skipped: folders that were not entered, with the reason.
    """

    root: Path
    images: dict[str, list[str]] = field(default_factory=dict)
    tables: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def image_paths(self) -> Iterator[str]:
        """The full path of every image."""
        for folder, names in self.images.items():
            start = os.path.join(self.root / folder, "")  # noqa: PTH118
            yield from (start + name for name in names)

    def file_paths(self) -> list[str]:
        """The full path of every file."""
        return [*self.image_paths(), *(str(self.root / path) for path in self.tables + self.others)]


def list_folder(root: Path, start: str = "") -> Listing:
    """List `start` and all below it. Links are followed last, so that real names come first."""
    listing, waiting = Listing(root), deque([start])
    first_names: dict[tuple[int, int], list[str]] = defaultdict(list)
    while waiting:
        folder = waiting.popleft()
        try:
            status = (root / folder).stat()
            earlier = first_names[status.st_dev, status.st_ino]
            if earlier and not _adds_meaning(folder, earlier, root):
                listing.skipped[folder] = f"another name for {earlier[0] or 'the whole folder'}"
                continue
            earlier.append(folder)
            with os.scandir(root / folder) as scan:
                entries = list(scan)
        except OSError as error:
            _skip_unreadable(listing, folder, start, error.strerror)
            continue
        if folder != start and not RUN_MARKERS.isdisjoint(entry.name for entry in entries):
            listing.skipped[folder] = "it holds a result.json or a lock, like a run's folder"
            continue
        for entry in sorted(_note_files(listing, folder, entries), key=lambda entry: entry.name):
            enqueue = waiting.append if entry.is_symlink() else waiting.appendleft
            enqueue(posixpath.join(folder, entry.name))
    listing.images = dict(sorted(listing.images.items()))
    listing.tables.sort()
    listing.others.sort()
    return listing


def _note_files(
    listing: Listing, folder: str, entries: list[os.DirEntry[str]]
) -> list[os.DirEntry[str]]:
    """Sort a folder's files into `listing`, and return its subfolders."""
    directory, images, subfolders = listing.root / folder, [], []
    for entry in entries:
        name = entry.name
        if is_image(directory, name) and not entry.is_dir(follow_symlinks=False):
            images.append(name)
        elif is_litter(name) or name in THUMBNAIL_CACHES:
            continue
        elif entry.is_file():
            files = listing.tables if name.lower().endswith(TABLE_SUFFIXES) else listing.others
            files.append(posixpath.join(folder, name))
        else:  # A broken link may have been a folder, and is reported as one.
            subfolders.append(entry)
    if images:
        listing.images[folder] = images
    return subfolders


def _adds_meaning(alias: str, earlier: list[str], root: Path) -> bool:
    """Whether a link such as `test -> batch7` names a set that its target's other names do not."""
    leads_up = (root / alias).parent.resolve().is_relative_to((root / alias).resolve())
    meanings = {(split_of(name), kind_of(name)) for name in earlier}
    return (
        bool(split_of(alias)) and not leads_up and (split_of(alias), kind_of(alias)) not in meanings
    )


def _skip_unreadable(listing: Listing, path: str, start: str, cause: str | None) -> None:
    if path == start or split_of(path):
        raise InputError(
            f"{listing.root / path} cannot be read ({cause}), so a set or a part of one would be "
            "missed. Make it readable, or move it away."
        )
    listing.skipped[path] = f"cannot be read ({cause})"


def summarised(reasons: Mapping[str, str]) -> dict[str, str]:
    """`reasons`, with many like paths of one folder as a single entry."""
    groups = defaultdict(list)
    for path, reason in sorted(reasons.items()):
        groups[posixpath.dirname(path), posixpath.splitext(path)[1], reason].append(path)
    summary: dict[str, str] = {}
    for (_, _, reason), paths in groups.items():
        if len(paths) > LISTED_ALIKE:
            paths = [f"{paths[0]} and {len(paths) - 1:,} like it"]
        summary |= dict.fromkeys(paths, reason)
    return summary
