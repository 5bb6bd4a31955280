"""Sets of labels, words or tokens as the rows of a sparse matrix."""

from collections.abc import Hashable, Iterable
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def multi_hot(rows: Iterable[Iterable[Hashable]], columns: Iterable[Hashable]) -> csr_array:
    """`[row, column]`: 1 where the row has that item. Items that have no column are left out."""
    from scipy.sparse import csr_array

    numbers = {column: number for number, column in enumerate(columns)}
    found = [[numbers[item] for item in dict.fromkeys(row) if item in numbers] for row in rows]
    indices, starts = np.fromiter(chain(*found), np.int64), np.cumsum([0, *map(len, found)])
    return csr_array((np.ones(len(indices)), indices, starts), (len(found), len(numbers)))
