"""The links of a sentence: each runs from one content word to the next, as "mass in the liver".

A sentence whose every link is in some training caption has its articles and prepositions right.
Links are kept as 64-bit hashes, so that a whole batch is looked up at once.
"""

from collections.abc import Sequence

import numpy as np

from submission_kit.networks.tokenizers import padded

# The multiplier of the FNV hash.
BASE = 0x100000001B3
MOST_TOKENS = 128


def known_links(ids: Sequence[list[int]], anchors: np.ndarray) -> np.ndarray:
    """The sorted hashes of all beginnings of the links. `anchors` marks the tokens that end one."""
    rows = padded(ids, min(MOST_TOKENS, max(map(len, ids))), padding_id=0)["tokens"]
    # Without the unknown word, which has id 0, anything may follow one in a user's prefix.
    return np.setdiff1d(_hashes(rows, anchors), [1])


def goes_on(ids: np.ndarray, anchors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each row, whether its last token keeps its link a known one.

    A link that was unknown before that token comes from a user's prefix, and is let through.
    """
    hashes = _hashes(ids, anchors)[:, :, -1]
    was_known, is_known = known[np.searchsorted(known, hashes).clip(max=len(known) - 1)] == hashes
    return is_known | ~was_known


def _hashes(ids: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """`[2, row, position - 1]`: the hash of the link up to each token, without and with it."""
    numbers = ids.astype(np.int64) + 1
    hashes, link = np.empty((2, len(ids), ids.shape[1] - 1), np.int64), numbers[:, 0]
    for position in range(ids.shape[1] - 1):
        hashes[0, :, position] = np.where(anchors[ids[:, position]], numbers[:, position], link)
        hashes[1, :, position] = link = hashes[0, :, position] * BASE + numbers[:, position + 1]
    return hashes
