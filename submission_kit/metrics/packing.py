"""Packing several texts into each row of a batch, so that hardly any work goes into padding."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

SHORTEST_FIXED_ROW = 256


@dataclass(frozen=True)
class Batch:
    """A packed batch. `slots` gives each text, by its number, a row and its places there."""

    rows: int
    length: int
    slots: dict[int, tuple[int, slice]]


def pack(lengths: Sequence[int], batch_tokens: int, few_shapes: bool) -> Iterator[Batch]:
    """Batches that hold each text once. A row is as long as the longest text that is left.

    With `few_shapes`, the number of rows and their length are rounded up to powers of two.
    """
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        length = lengths[waiting[-1]]
        if few_shapes:
            length = max(SHORTEST_FIXED_ROW, _power_of_two(length))
        rows, slots = 0, {}
        while waiting and rows < max(1, batch_tokens // length):
            used = 0
            while fitting := bisect_right(waiting, length - used, key=lengths.__getitem__):
                text = waiting.pop(fitting - 1)
                slots[text] = (rows, slice(used, used + lengths[text]))
                used += lengths[text]
            rows += 1
        yield Batch(_power_of_two(rows) if few_shapes else rows, length, slots)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
