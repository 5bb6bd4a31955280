"""The captions that stand in for an image's own in reranking: those of its nearest studies.

This is the distribution of `posterior`, with a few references for each image in place of a pool, so
that a costly metric can be afforded and every labelled study can take part. Their weights are
proportional to exp(similarity / TEMPERATURE).
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from submission_kit.captioners.mbr.case_matching import (
    SAMPLE,
    CaseMatcher,
    Matches,
    Whitening,
    principal_components,
)
from submission_kit.nearest import nearest

TEMPERATURE = 0.1
SEARCHED_COMPONENTS = 256
WHITENED_COMPONENTS = 48
# Above this many studies, cases are matched on the main components alone.
MOST_MATCHED_IN_FULL = 10_000
MATCHED_COMPONENTS = 768


class Similar(NamedTuple):
    """For each image, the studies whose caption it may share, and the weighted references."""

    matches: Matches
    rows: np.ndarray
    weights: np.ndarray


class Neighbourhood(NamedTuple):
    """The labelled studies, `projected` on the main `components` of their fused vectors."""

    centre: np.ndarray
    components: np.ndarray
    projected: np.ndarray
    matcher: CaseMatcher

    @classmethod
    def fit(
        cls, vectors: np.ndarray, centre: np.ndarray, captions: Sequence[str], cases: np.ndarray
    ) -> Self:
        components = principal_components(vectors[:SAMPLE], SEARCHED_COMPONENTS)[1]
        kept = MATCHED_COMPONENTS if len(vectors) > MOST_MATCHED_IN_FULL else None
        whitening = Whitening.fit(vectors[:SAMPLE], WHITENED_COMPONENTS, kept)
        matcher = CaseMatcher.fit(vectors, captions, cases, whitening)
        return cls(centre, components, vectors @ components.T, matcher)

    def similar(self, vectors: np.ndarray, count: int) -> Similar:
        """Each image's `count` nearest studies, in float64 so that batching changes no result."""
        vectors = vectors.astype(np.float64)
        queries = (vectors @ self.components.T).astype(np.float32)
        rows, similarities = nearest(queries, self.projected, count)
        return Similar(self.matcher.match(vectors), rows, np.exp(similarities / TEMPERATURE))

    def save(self, path: Path) -> None:
        arrays = self._asdict()
        np.savez(path, **arrays.pop("matcher")._asdict(), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            matcher = CaseMatcher(*(stored[name] for name in CaseMatcher._fields))
            return cls(stored["centre"], stored["components"], stored["projected"], matcher)
