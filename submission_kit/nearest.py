"""Exact nearest neighbours by dot product, in bounded memory."""

from typing import Literal

import numpy as np

Similarity = Literal["cosine", "matmul"]

PRODUCTS_PER_BLOCK = 2**26
# Well above the rounding error of a float32 product, relative to the vectors' lengths.
ROUNDING = 1e-5


def normalised(vectors: np.ndarray, similarity: Similarity = "cosine") -> np.ndarray:
    """Divide rows by their length, or by their sum as the thesis's "MatMul" does."""
    sizes = _lengths(vectors) if similarity == "cosine" else vectors.sum(axis=1)
    return vectors / np.where(sizes == 0, 1, sizes)[:, None]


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
    for start in range(0, len(queries), block):
        for query, rough in enumerate(queries[start : start + block] @ index.T, start):
            last = rough.max() if count == 1 else np.partition(rough, -count)[-count]
            listed = np.flatnonzero(rough >= last - margins[query])
            exact = (index[listed] * queries[query].astype(np.float64)).sum(axis=1)
            order = np.argsort(-exact, kind="stable")[:count]
            rows[query], products[query] = listed[order], exact[order]
    return rows, products


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
