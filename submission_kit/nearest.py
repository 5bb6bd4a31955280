"""Exact nearest neighbours by dot product, in bounded memory."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

Similarity = Literal["cosine", "matmul"]

PRODUCTS_PER_BLOCK = 2**27
STRIPS_PER_NEIGHBOUR = 32
# Well above the rounding error of a float32 product, relative to the vectors' lengths.
ROUNDING = 1e-5


def normalised(vectors: np.ndarray, similarity: Similarity = "cosine") -> np.ndarray:
    """Divide rows, in place, by their length, or by their sum as the thesis's "MatMul" does."""
    sizes = _lengths(vectors) if similarity == "cosine" else vectors.sum(axis=1)
    vectors /= np.where(sizes == 0, 1, sizes)[:, None]
    return vectors


def nearest(queries: np.ndarray, index: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's best `count` rows of `index` and their products. A tie goes to the earlier row.

    A matrix product rounds differently with the batch and the threads, so it only draws up a short
    list, which is then ranked in float64.
    """
    count = min(count, len(index))
    rows = np.empty((len(queries), count), np.int64)
    products = np.empty((len(queries), count))
    margins = ROUNDING * _lengths(queries) * _lengths(index).max()
    block = max(1, PRODUCTS_PER_BLOCK // len(index))
    space = np.empty((min(block, len(queries)), len(index)), np.result_type(queries, index))
    for start in range(0, len(queries), block):
        asking = queries[start : start + block]
        rough = np.matmul(asking, index.T, out=space[: len(asking)])
        for query, listed in enumerate(_short_lists(rough, count, margins[start:]), start):
            exact = (index[listed] * queries[query].astype(np.float64)).sum(axis=1)
            order = np.argsort(-exact, kind="stable")[:count]
            rows[query], products[query] = listed[order], exact[order]
    return rows, products


def _short_lists(rough: np.ndarray, count: int, margins: np.ndarray) -> Iterator[np.ndarray]:
    """Each row's columns that may be among its best, found in one pass by the peaks of strips."""
    width = max(1, rough.shape[1] // (STRIPS_PER_NEIGHBOUR * count))
    starts = np.arange(0, rough.shape[1], width)
    peaks = np.maximum.reduceat(rough, starts, axis=1)
    floors = np.partition(peaks, -count)[:, -count] - margins[: len(rough)]
    for row, highest, floor in zip(rough, peaks, floors, strict=True):
        columns = (starts[highest >= floor, None] + np.arange(width)).ravel()
        columns = columns[columns < len(row)]
        yield columns[row[columns] >= floor]


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
