"""Features per image, in append-only shards that several runs may write at once."""

import os
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from evaluator.files import atomic_path


class FeatureShards:
    """One encoder's features, by image digest.

    A shard is a `.npy` table of digest, checksum and values. A row that fails its checksum counts
    as missing, so damage costs time and never gives a wrong feature.
    """

    def __init__(self, folder: Path, shape: tuple[int, ...]) -> None:
        self.folder = folder
        self.shape = shape
        self.row_type = np.dtype([("digest", "S64"), ("check", "<u4"), ("values", "<f4", shape)])
        # Each row's shard and its offset from the end, which spares a read the header's parsing.
        self._places: dict[str, tuple[Path, int]] = {}

    def missing(self, digests: Iterable[str]) -> set[str]:
        wanted = {digest for digest in digests if digest not in self._places}
        for path in sorted(self.folder.glob("[0-9a-f]" * 32 + ".npy")) if wanted else []:
            try:
                shard = np.asarray(np.load(path, mmap_mode="r"))
            except (ValueError, EOFError, OSError, SyntaxError):
                continue
            if shard.dtype != self.row_type:
                continue
            checks, values = shard["check"].tolist(), shard["values"]
            for row, raw in enumerate(shard["digest"].tolist()):
                digest = raw.decode("latin-1")
                if digest in wanted and _checksum(digest, values[row]) == checks[row]:
                    self._places[digest] = (path, -shard[row:].nbytes)
                    wanted.remove(digest)
        return wanted

    def add(self, features: dict[str, np.ndarray]) -> None:
        shard = np.empty(len(features), self.row_type)
        for row, (digest, values) in enumerate(features.items()):
            values = np.ascontiguousarray(values, "<f4")
            shard[row] = (digest, _checksum(digest, values), values)
        path = self.folder / f"{uuid.uuid4().hex}.npy"
        with atomic_path(path) as temporary:
            np.save(temporary, shard)
        self._places.update(
            {digest: (path, -shard[row:].nbytes) for row, digest in enumerate(features)}
        )

    def read(self, digests: Sequence[str]) -> np.ndarray:
        """Stack the features of `digests`, each of which has been found or added before."""
        by_shard = defaultdict(list)
        for position, digest in enumerate(digests):
            path, place = self._places[digest]
            by_shard[path].append((position, place))
        features = np.empty((len(digests), *self.shape), np.float32)
        for path, places in by_shard.items():
            with path.open("rb") as shard:
                for position, place in places:
                    shard.seek(place, os.SEEK_END)
                    row = np.frombuffer(shard.read(self.row_type.itemsize), self.row_type, 1)
                    features[position] = row["values"][0]
        return features


def _checksum(digest: str, values: np.ndarray) -> int:
    return zlib.crc32(values.data, zlib.crc32(digest.encode()))
