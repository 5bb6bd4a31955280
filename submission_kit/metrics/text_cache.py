"""What a model has computed for texts, kept on disk within a bounded share of it."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Literal

import msgspec
import numpy as np

from submission_kit.store.cache import free_space, section

# Each file's limit in bytes, and as a share of the room on its disk. They are two files, so that
# large vectors never push out finished scores.
LIMITS = {"vectors": (8e9, 0.1), "results": (1e9, 0.01)}
SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS arrays (digest BLOB UNIQUE, checksum INTEGER, content BLOB);
"""
DROP_OLDEST = """
    DELETE FROM arrays WHERE rowid IN (
        SELECT rowid FROM arrays ORDER BY rowid LIMIT (SELECT count(*) / 16 + 1 FROM arrays)
    )
"""


class TextCache[Key]:
    """Flat float32 arrays in an SQLite file, by a digest of the model and the token ids.

    The oldest make room for new ones. Whatever is damaged, or cannot be stored, counts as missing,
    which costs time and never changes a score.
    """

    def __init__(self, kind: Literal["vectors", "results"], model: str) -> None:
        self.kind = kind
        self.model = model
        self.path = section("texts") / f"{kind}.sqlite"

    def read(self, keys: Iterable[Key]) -> dict[Key, np.ndarray]:
        found: dict[Key, np.ndarray] = {}
        query = "SELECT checksum, CAST(content AS BLOB) FROM arrays WHERE digest = ?"
        if not self.path.is_file():
            return found
        with self._failures_ignored(), self._connect() as database:
            for key in keys:
                digest = self._digest(key)
                checksum, content = database.execute(query, [digest]).fetchone() or (None, None)
                if content and checksum == _checksum(digest, content):
                    found[key] = np.frombuffer(content, "<f4")
        return found

    def write(self, arrays: Mapping[Key, np.ndarray]) -> None:
        contents = ((self._digest(k), v.astype("<f4").tobytes()) for k, v in arrays.items())
        rows = ((digest, _checksum(digest, content), content) for digest, content in contents)
        with self._failures_ignored(), self._connect() as database:
            database.executescript(SCHEMA)
            with database:
                database.executemany("REPLACE INTO arrays VALUES (?, ?, ?)", rows)
            most, share = LIMITS[self.kind]
            limit = min(most, share * (free_space(self.path.parent) + self.path.stat().st_size))
            while self.path.stat().st_size > limit and database.execute(DROP_OLDEST).rowcount:
                database.commit()

    def _digest(self, key: Key) -> bytes:
        return hashlib.sha256(msgspec.msgpack.encode((self.model, key))).digest()[:16]

    def _connect(self) -> closing[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return closing(sqlite3.connect(self.path, timeout=30))

    @contextmanager
    def _failures_ignored(self) -> Iterator[None]:
        # A disk that is full or read-only, or a file that stays locked.
        with suppress(OSError, sqlite3.OperationalError):
            try:
                yield
            except sqlite3.DatabaseError as error:
                if not isinstance(error, sqlite3.OperationalError):
                    self.path.unlink()  # It is damaged.


def _checksum(digest: bytes, content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(digest))
