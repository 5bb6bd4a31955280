"""Checks on whether a score owes anything to the images."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from evaluator.scoring import score
from evaluator.text.conventions import Training


def distinct_outputs(predictions: Iterable[str]) -> int:
    """How many different texts there are, apart from letter case and spacing."""
    return len({" ".join(text.lower().split()) for text in predictions})


def shuffled_score(
    predictions: Mapping[str, str],
    references: Mapping[str, str],
    metric: str = "imageclef",
    text: str | None = None,
    *,
    training: Training | None = None,
    seed: int = 0,
) -> float:
    """The main score once every prediction has moved to another image.

    A run that scores no better than this has learned the captions' style, and no more.
    """
    ids = sorted(predictions)  # So that the order of rows decides nothing.
    ring = [ids[position] for position in np.random.default_rng(seed).permutation(len(ids))]
    shuffled = {image: predictions[ring[position - 1]] for position, image in enumerate(ring)}
    return score(shuffled, references, metric, text, training=training, meteor=False).main


def verbatim_share(references: Collection[str], training: Iterable[str]) -> float:
    """The share of references that a run could copy, letter for letter, from training."""
    seen = set(training)
    return sum(reference in seen for reference in references) / len(references)
