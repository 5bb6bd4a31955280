"""Which files in the cache the kit wrote. It deletes no others.

SUBMISSION_KIT_CACHE may name a folder in which the user also has a `models/` or a `features/`.
So a file counts as the kit's only if both its name, which mostly holds a content key, and its
content are what the kit writes there.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from submission_kit.store.cache import file_digest, section

MANIFEST = "checksums.json"
KEY = "[0-9a-f]{32}"
# The demo's folders have a key of 12 digits.
KEYED = "(.+-)?[0-9a-f]{12,64}"
SHARD_HEADER = b"{'descr': [('digest', '|S64'), ('check', '<u4'), ('values', '<f4'"
DATABASE_SCHEMA = b"CREATE TABLE arrays (digest BLOB UNIQUE, checksum INTEGER, content BLOB)"


def clear(name: str) -> list[Path]:
    """Delete the kit's files in a section of the cache, and return what is left there."""
    folder = section(name)
    if not folder.is_dir():
        return []
    delete([file for child in folder.iterdir() for file in _own_files(child)], within=folder)
    return sorted(folder.iterdir())


def read_manifest(entry: Path) -> dict[str, str] | None:
    """The SHA-256 of each file that the kit put in `entry`. None if it has no such list."""
    try:
        content = (entry / MANIFEST).read_bytes()
        listed = msgspec.json.decode(content, type=dict[str, str])
    except OSError, ValueError, msgspec.DecodeError:
        return None
    return listed if content == msgspec.json.encode(listed) else None


def own_files_of_entry(entry: Path) -> list[Path]:
    """The manifest, and the files in it that are still as they were written."""
    if entry.is_symlink() or (listed := read_manifest(entry)) is None:
        return []
    named = ((path, listed.get(path.relative_to(entry).as_posix())) for path in _files_in(entry))
    unchanged = [path for path, digest in named if digest and digest == file_digest(path)]
    return [*unchanged, entry / MANIFEST]


def delete(files: Iterable[Path], within: Path) -> None:
    """Delete files, and the folders below `within` that this empties."""
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in file.relative_to(within).parents[:-1]:
                (within / folder).rmdir()


def _own_files(path: Path) -> list[Path]:
    if path.is_symlink():
        return []
    if not path.is_dir():
        return [path] if _is_own_file(path) else []
    if re.fullmatch(rf"\.{KEYED}\.\w+\.draft", path.name):
        return list(_files_in(path))
    if re.fullmatch(KEYED, path.name):
        return own_files_of_entry(path) or list(filter(_is_own_file, _files_in(path)))
    return []


def _is_own_file(path: Path) -> bool:
    """A lock, a failed download, a half-written file, a shard, a table or a database of texts."""
    if re.fullmatch(rf"{KEYED}\.lock", path.name):
        return path.stat().st_size == 0
    if re.fullmatch(rf"{KEY}\.failed|\.{KEY}(\.json)?\.[0-9a-f]{{12}}\.(npy|zlib)", path.name):
        return True
    with suppress(OSError, zlib.error):
        if re.fullmatch(rf"{KEY}\.npy", path.name):
            return SHARD_HEADER in _start_of(path)
        if re.fullmatch(r"(vectors|results)\.sqlite(-journal)?", path.name):
            return DATABASE_SCHEMA in _start_of(path.with_suffix(".sqlite"))
        if re.fullmatch(rf"{KEY}\.json\.zlib", path.name):
            return bool(zlib.decompress(path.read_bytes()))
    return False


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**14)  # SQLite keeps its schema at the end of its first page.


def _files_in(folder: Path) -> Iterator[Path]:
    """Links are the user's, and are not followed."""
    return (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
