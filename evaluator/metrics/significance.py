"""Bootstrap intervals and a paired randomisation test, for any `Measure`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

import numpy as np

from evaluator.metrics.measure import Measure

LEVEL = 0.05
BOOTSTRAP_SAMPLES = 2_000
RANDOMISATIONS = 10_000
_WEIGHTS_PER_BLOCK = 500_000  # Few enough to stay in the processor's cache.
_FEWEST_SAMPLES_PER_BLOCK = 16
_ROUNDING = 1e-12


# For each measure that pools several training seeds, the score of each seed.
Seeds = Sequence[Sequence[float]]


def pooled(measures: Sequence[Measure]) -> Measure:
    """One measure for a system, from the mean over its seeds of each image's statistics."""
    return Measure(np.mean([each.statistics for each in measures], axis=0), measures[0].formula)


def by_case(measure: Measure, ids: Sequence[str], cases: Mapping[str, str]) -> Measure:
    """`measure` with one row for each case, so that a case's images are resampled together.

    They succeed or fail together, and would make an interval too narrow if drawn one by one.
    An image that `cases` lacks is a case of its own.
    """
    if not cases:
        return measure
    numbers: dict[tuple[str, bool], int] = {}
    keys = ((cases.get(image, image), image in cases) for image in ids)
    rows = [numbers.setdefault(key, len(numbers)) for key in keys]
    sums = np.zeros((len(numbers), measure.statistics.shape[1]))
    np.add.at(sums, rows, measure.statistics)
    return Measure(sums, measure.formula)


def intervals(
    measures: Sequence[Measure], seed: int = 0, seeds: Seeds | None = None
) -> list[tuple[float, float]]:
    """The 95% percentile interval of each measure, over the same resamplings of the images."""
    random = np.random.default_rng(seed)

    def times_drawn(samples: int, images: int) -> np.ndarray:
        draws = random.integers(images, size=(samples, images))
        return np.array([np.bincount(sample, minlength=images) for sample in draws])

    sums = _weighted_sums(measures, times_drawn, BOOTSTRAP_SAMPLES)
    luck = _luck_of_seeds(seeds or [()] * len(measures), BOOTSTRAP_SAMPLES, random)
    bounds = (
        np.quantile(measure.formula(samples) + noise, [LEVEL / 2, 1 - LEVEL / 2])
        for measure, samples, noise in zip(measures, sums, luck, strict=True)
    )
    return [(float(low), float(high)) for low, high in bounds]


def paired_p_values(
    measures: Sequence[Measure], seed: int = 0, seeds: Seeds | None = None
) -> np.ndarray:
    """Two-sided p-values for every pair of runs, Holm-corrected, as a symmetric matrix.

    If two runs are equally good, swapping their outputs for a random half of the images should
    often part their scores by as much as was seen.
    """
    p_values = np.ones((len(measures), len(measures)))
    pairs = list(combinations(range(len(measures)), 2))
    if not pairs:
        return p_values
    random = np.random.default_rng(seed)
    # With too few trials, even the smallest possible p-value would not survive the correction.
    trials = max(RANDOMISATIONS, round(2 * len(pairs) / LEVEL))
    swapped = _weighted_sums(
        measures, lambda *shape: random.integers(2, size=shape, dtype=bool), trials
    )
    luck = _luck_of_seeds(seeds or [()] * len(measures), trials, random)
    totals = [measure.statistics.sum(axis=0) for measure in measures]
    formula = measures[0].formula
    raw = []
    for first, second in pairs:
        moved = swapped[second] - swapped[first]
        apart = formula(totals[first] + moved) - formula(totals[second] - moved)
        by_chance = abs(apart + luck[first] - luck[second])
        seen = abs(formula(totals[first]) - formula(totals[second]))
        raw.append((np.count_nonzero(by_chance >= seen - _ROUNDING) + 1) / (trials + 1))
    rows, columns = np.transpose(pairs)
    p_values[rows, columns] = p_values[columns, rows] = holm(np.array(raw))
    return p_values


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction, which bounds the chance of any false finding."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def _luck_of_seeds(seeds: Seeds, samples: int, random: np.random.Generator) -> np.ndarray:
    """How far each system's mean moves when its seeds are resampled (Sellam et al. 2022)."""
    luck = np.zeros((len(seeds), samples))
    for row, values in zip(luck, seeds, strict=True):
        if (count := len(values)) > 1:
            # Resampling n values understates their variance by (n - 1) / n.
            deviations = (np.array(values) - np.mean(values)) * np.sqrt(count / (count - 1))
            row[:] = random.choice(deviations, (samples, count)).mean(axis=1)
    return luck


def _weighted_sums(
    measures: Sequence[Measure], draw_weights: Callable[[int, int], np.ndarray], samples: int
) -> list[np.ndarray]:
    """Each measure's statistics, summed over images under `samples` shared sets of weights."""
    statistics = np.hstack([measure.statistics for measure in measures])
    step = max(_FEWEST_SAMPLES_PER_BLOCK, _WEIGHTS_PER_BLOCK // len(statistics))
    blocks = [
        draw_weights(min(step, samples - start), len(statistics)) @ statistics
        for start in range(0, samples, step)
    ]
    ends = np.cumsum([measure.statistics.shape[1] for measure in measures])
    return np.hsplit(np.vstack(blocks), ends[:-1])
