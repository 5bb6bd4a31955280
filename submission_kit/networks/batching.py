"""Running a compiled function over many items, in batches of the one size that it compiles."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from submission_kit.progress import progress

# `map`, or a stand-in that keeps its results across a kill. Those must be plain JSON values.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

BATCH_SIZE = 16


def in_batches[Item](
    work: Callable[[list[Item]], Sequence[Any]],
    items: Sequence[Item],
    description: str,
    mapper: Mapper = map,
    batch_size: int = BATCH_SIZE,
) -> list[Any]:
    """One result for each item, from `work(batch) -> results`. Repeats fill the last batch."""
    positions, size = range(len(items)), min(batch_size, len(items))

    def run(start: int) -> Sequence[Any]:
        real = positions[start : start + batch_size]
        return work([items[position] for position in np.resize(real, size)])[: len(real)]

    results: list[Any] = []
    with progress(description, len(items)) as advance:
        for found in mapper(run, positions[::batch_size]):
            results.extend(found)
            advance(len(found))
    return results
