"""Facts about files, worked out once and kept until the file changes."""

import os
import stat
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from evaluator.files import atomic_path
from submission_kit.progress import progress
from submission_kit.store.cache import content_key, section

FILES_PER_BLOCK = 512


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    """The stored facts, as columns, which load and compare several times faster than rows."""

    names: list[str] = []
    stamps: list[int | None] = []
    facts: list[str | None] = []


class FileMemo:
    """Remembers `examine(path)` for a group of files, such as a data set's images.

    A fact that starts with `passing` may change while the file does not, and is never reused.
    """

    def __init__(
        self, group: object, examine: Callable[[Path], str], activity: str, passing: str = "\0"
    ) -> None:
        self.table = section("files") / f"{content_key(_Table.__struct_fields__, group)}.json.zlib"
        self.examine = examine
        self.activity = activity
        self.passing = passing

    def look_up(self, paths: Iterable[Path]) -> dict[Path, str]:
        """The fact about each of `paths` that is a file."""
        wanted = list(paths)
        facts = zip(wanted, self.facts(wanted), strict=True)
        return {path: fact for path, fact in facts if fact is not None}

    def facts(self, paths: Sequence[Path]) -> list[str | None]:
        """A fact for each path in turn, or None where there is no file."""
        texts, stored = list(map(str, paths)), _load(self.table, _Table) or _Table()
        stamps = list(map(file_stamp, texts))
        names = [text if text.isascii() else ascii(text) for text in texts]  # JSON needs Unicode.
        if names == stored.names and stamps == stored.stamps:
            now, others = stored, {}
        else:
            others = dict(
                zip(stored.names, zip(stored.stamps, stored.facts, strict=True), strict=True)
            )
            found = [others.get(name, (None, None)) for name in names]
            kept = [
                fact if old == new else None for new, (old, fact) in zip(stamps, found, strict=True)
            ]
            now = _Table(names, stamps, kept)
        before = now.facts.copy()
        try:
            self._examine_unknown(paths, now)
        finally:
            if now.facts != before:
                self._write(now, others)
        return now.facts

    def _examine_unknown(self, paths: Sequence[Path], table: _Table) -> None:
        rows = [
            row
            for row, fact in enumerate(table.facts)
            if (fact is None or fact.startswith(self.passing)) and table.stamps[row] is not None
        ]
        if not rows:
            return
        with progress(self.activity, len(rows)) as advance, ThreadPoolExecutor() as pool:
            for start in range(0, len(rows), FILES_PER_BLOCK):
                block = rows[start : start + FILES_PER_BLOCK]
                facts = pool.map(self.examine, [paths[row] for row in block])
                for row, fact in zip(block, facts, strict=True):
                    table.facts[row] = fact
                advance(len(block))

    def _write(self, now: _Table, others: dict[str, tuple[int | None, str | None]]) -> None:
        others = {name: others[name] for name in others.keys() - now.names}
        table = _Table(
            [*now.names, *others],
            now.stamps + [stamp for stamp, _ in others.values()],
            now.facts + [fact for _, fact in others.values()],
        )
        _save(self.table, table)


def remembered[Value](
    name: object, inputs: object, kind: type[Value], work_out: Callable[[], Value]
) -> Value:
    """The result of `work_out`, kept under `name` for as long as `inputs` stay the same."""
    path, key = section("files") / f"{content_key(name)}.json.zlib", content_key(inputs)
    stored = _load(path, tuple[str, kind])  # type: ignore[valid-type]
    if stored and stored[0] == key:
        return stored[1]
    value = work_out()
    _save(path, (key, value))
    return value


def _load[Value](path: Path, kind: type[Value]) -> Value | None:
    try:
        return msgspec.json.decode(zlib.decompress(path.read_bytes()), type=kind)
    except FileNotFoundError, zlib.error, msgspec.DecodeError:
        return None


def _save(path: Path, value: object) -> None:
    # Only zlib's checksum is wanted: a damaged digest would name another image.
    with atomic_path(path) as temporary:
        temporary.write_bytes(zlib.compress(msgspec.json.encode(value), level=0))


def file_stamp(name: str) -> int | None:
    """A number that changes whenever the file does, or None if there is no such file."""
    try:
        status = os.stat(name)  # noqa: PTH116
    except OSError, ValueError:
        return None
    # The change time and inode catch a replacement that keeps the size and modification time.
    marks = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return hash(marks) if stat.S_ISREG(status.st_mode) else None
