"""Features per image, in append-only shards that several runs may write at once."""

import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from evaluator.files import atomic_path

SHARD_NAMES = "[0-9a-f]" * 32 + ".npy"


class FeatureShards:
    """One encoder's features, by image digest.

    A shard is a `.npy` table of digest, checksum and values. A row that fails its checksum when it
    is read counts as missing from then on, so damage costs time and never gives a wrong feature.
    """

    def __init__(self, folder: Path, shape: tuple[int, ...]) -> None:
        self.folder = folder
        self.shape = shape
        self.row_type = np.dtype([("digest", "S64"), ("check", "<u4"), ("values", "<f4", shape)])
        self._listed: set[Path] = set()
        # The shard and byte offset of every copy of a row.
        self._places: dict[str, list[tuple[Path, int]]] = defaultdict(list)

    def missing(self, digests: Iterable[str]) -> set[str]:
        wanted = {digest for digest in digests if not self._places.get(digest)}
        for path in sorted(set(self.folder.glob(SHARD_NAMES)) - self._listed) if wanted else []:
            self._list(path)
        return {digest for digest in wanted if not self._places.get(digest)}

    def add(self, features: dict[str, np.ndarray]) -> None:
        shard = np.empty(len(features), self.row_type)
        for row, (digest, values) in enumerate(features.items()):
            values = np.ascontiguousarray(values, "<f4")
            shard[row] = (digest, _checksum(digest, values), values)
        path = self.folder / f"{uuid.uuid4().hex}.npy"
        with atomic_path(path) as temporary:
            np.save(temporary, shard)
        self._list(path)

    def read(self, digests: Sequence[str]) -> np.ndarray | None:
        """Stack the features of `digests`, none of them missing. None if some prove damaged."""
        by_shard = defaultdict(list)
        for position, digest in enumerate(digests):
            path, offset = self._places[digest][0]
            by_shard[path].append((position, offset))
        features = np.empty((len(digests), *self.shape), np.float32)
        unread = set(range(len(digests)))
        for path, places in by_shard.items():
            for position, row in self._rows(path, places):
                if _checksum(digests[position], row["values"]) == row["check"]:
                    features[position] = row["values"]
                    unread.remove(position)
        for digest in {digests[position] for position in unread}:
            del self._places[digest][0]
        return None if unread else features

    def _list(self, path: Path) -> None:
        self._listed.add(path)
        with suppress(Exception):  # NumPy raises half a dozen types on a damaged header.
            shard = np.load(path, mmap_mode="r")
            if shard.dtype == self.row_type:
                for row, digest in enumerate(shard["digest"].tolist()):
                    offset = shard.offset + row * self.row_type.itemsize
                    self._places[digest.decode("latin-1")].append((path, offset))

    def _rows(self, path: Path, places: list[tuple[int, int]]) -> Iterator[tuple[int, np.void]]:
        """The rows at `places`. It stops early if the shard has been cut short or removed."""
        with suppress(FileNotFoundError, ValueError), path.open("rb") as shard:
            for position, offset in places:
                shard.seek(offset)
                row = np.frombuffer(shard.read(self.row_type.itemsize), self.row_type, 1)
                yield position, row[0]


def _checksum(digest: str, values: np.ndarray) -> int:
    return zlib.crc32(values.data, zlib.crc32(digest.encode()))
