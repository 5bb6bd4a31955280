"""Images that are all but equal, such as rescaled or recompressed copies."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from submission_kit.datasets.images import load_image
from submission_kit.nearest import nearest, normalised
from submission_kit.store.file_memo import FileMemo
from submission_kit.store.keys import PIXELS_VERSION

THUMBNAIL_SIDE = 16
# The correlation of two thumbnails. Rescaled and recompressed copies reach it.
NEAR_DUPLICATE = 0.998
AXES_SEARCHED = 8
NEIGHBOURS_TRIED = (4, 64)
PAIRS_PER_BLOCK = 2**15


def read_thumbnails(images: Sequence[Path], root: Path) -> np.ndarray:
    """A row of grey levels for each of a data set's readable images."""
    memo = FileMemo(("thumbnails", PIXELS_VERSION, ascii(root)), _thumbnail, "Comparing images")
    pixels = b"".join(map(bytes.fromhex, memo.look_up(images).values()))
    return np.frombuffer(pixels, np.uint8).reshape(len(images), THUMBNAIL_SIDE**2)


def find_near_duplicates(thumbnails: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each thumbnail, a row of `others` that is all but equal to it, or -1.

    A projection only shortens distances, so a tree over the main axes misses no pair. One match
    is enough, which keeps the search quick where most images are alike.
    """
    found = np.full(len(thumbnails), -1)
    if not len(others):
        return found
    # A tree cannot divide equal points.
    distinct = np.array(list({row.tobytes(): at for at, row in enumerate(others)}.values()))
    vectors, index = _unit_vectors(thumbnails), _unit_vectors(others[distinct])
    sample = index[:: max(1, len(index) // 2000)]
    axes = np.linalg.svd(sample, full_matrices=False)[2][:AXES_SEARCHED].T
    tree, reach = KDTree(index @ axes), 1.01 * (2 - 2 * NEAR_DUPLICATE) ** 0.5

    undecided = np.asarray(vectors.any(axis=1))  # A blank image correlates with nothing.
    for count in NEIGHBOURS_TRIED:
        waiting, step = np.flatnonzero(undecided), PAIRS_PER_BLOCK // count
        for rows in np.split(waiting, range(step, len(waiting), step)):
            distances, near = tree.query(vectors[rows] @ axes, count, distance_upper_bound=reach)
            asking, rank = np.nonzero(np.isfinite(distances))
            own, other = rows[asking], near[asking, rank]
            alike = np.einsum("ij,ij->i", vectors[own], index[other]) >= NEAR_DUPLICATE
            matched, first = np.unique(own[alike], return_index=True)
            found[matched] = distinct[other[alike][first]]
            undecided[rows] = (found[rows] < 0) & np.isfinite(distances[:, -1])
    if undecided.any():
        closest, correlations = nearest(vectors[undecided], index, 1)
        found[undecided] = np.where(correlations >= NEAR_DUPLICATE, distinct[closest], -1)[:, 0]
    return found


def _unit_vectors(thumbnails: np.ndarray) -> np.ndarray:
    vectors = thumbnails.astype(np.float32)
    vectors -= vectors.mean(axis=1, keepdims=True)
    return normalised(vectors)


def _thumbnail(path: Path) -> str:
    size = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    return load_image(path).convert("L").resize(size, Image.Resampling.BOX).tobytes().hex()
