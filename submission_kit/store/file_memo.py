"""Facts about files, worked out once and kept until the file changes."""

import os
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from evaluator.files import atomic_path
from submission_kit.progress import progress
from submission_kit.store.cache import content_key, section

FILES_PER_BLOCK = 512


class FileMemo:
    """Remembers `examine(path)` for a group of files, such as a data set's images."""

    def __init__(self, group: object, examine: Callable[[Path], str], activity: str) -> None:
        self.table = section("files") / f"{content_key(group)}.json.zlib"
        self.examine = examine
        self.activity = activity

    def look_up(self, paths: Iterable[Path]) -> dict[Path, str]:
        known = self._read()
        stamps = {path: _stamp(path) for path in paths}
        changed = [path for path, stamp in stamps.items() if known.get(str(path), "?")[0] != stamp]
        if changed:
            try:
                self._examine_all(changed, stamps, known)
            finally:
                with atomic_path(self.table) as temporary:
                    temporary.write_bytes(zlib.compress(msgspec.json.encode(known), level=1))
        return {path: known[str(path)][1] for path in stamps}

    def _examine_all(
        self, paths: list[Path], stamps: dict[Path, str], known: dict[str, tuple[str, str]]
    ) -> None:
        with progress(self.activity, len(paths)) as advance, ThreadPoolExecutor() as pool:
            for start in range(0, len(paths), FILES_PER_BLOCK):
                block = paths[start : start + FILES_PER_BLOCK]
                for path, fact in zip(block, pool.map(self.examine, block), strict=True):
                    known[str(path)] = (stamps[path], fact)
                advance(len(block))

    def _read(self) -> dict[str, tuple[str, str]]:
        try:
            # Compressed for zlib's checksum: a damaged digest would name another image.
            content = zlib.decompress(self.table.read_bytes())
            return msgspec.json.decode(content, type=dict[str, tuple[str, str]])
        except (FileNotFoundError, zlib.error):
            return {}


def _stamp(path: os.PathLike[str]) -> str:
    # The change time and inode catch a replacement that keeps the size and modification time.
    status = os.stat(path)  # noqa: PTH116
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
