"""Multiple-instance learning: a concept is present if some patch of the image shows it.

Patch x scores w.x for a concept, and the image's logit is a soft maximum of those scores:

    b + log(mean of exp(SHARPNESS w.x)) / SHARPNESS

So a small mark, such as an arrow, counts in full, where an average over patches would drown it.
The model is linear, and is trained in NumPy to spare a run the start of TensorFlow.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from submission_kit.concepts.probabilities import sigmoid
from submission_kit.progress import progress

SHARPNESS = 4.0
BATCH_SIZE = 32
STUDIES_IN_STATISTICS = 200
WEIGHT_DECAY = 0.1
# Adam's step sizes for the kernel and the bias, and its two decay rates.
RATES, DECAYS = (1e-3, 1e-2), (0.9, 0.99)


class PatchScorer(NamedTuple):
    """The model above. `mean` and `deviation` standardise each channel, and `kernel` holds w."""

    mean: np.ndarray
    deviation: np.ndarray
    kernel: np.ndarray
    bias: np.ndarray

    def predict(self, maps: np.ndarray) -> np.ndarray:
        """The probabilities `[study, concept]`, from maps `[study, patch, channel]`."""
        return self._attended(self._standardised(maps.astype(np.float64)))[0]

    def gradients(self, maps: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradients of the mean cross-entropy, for the kernel and the bias."""
        patches = self._standardised(maps)
        probabilities, attention = self._attended(patches)
        errors = (probabilities - targets) / len(maps)
        by_patch = (attention * errors[:, None]).reshape(-1, errors.shape[1])
        return patches.reshape(len(by_patch), -1).T @ by_patch, errors.sum(axis=0)

    def _standardised(self, maps: np.ndarray) -> np.ndarray:
        return (maps - self.mean) / self.deviation

    def _attended(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and each patch's share in them."""
        scores = patches @ self.kernel
        peaks = scores.max(axis=1)
        weights = np.exp(SHARPNESS * (scores - peaks[:, None]))
        logits = self.bias + peaks + np.log(weights.mean(axis=1)) / SHARPNESS
        return sigmoid(logits), weights / weights.sum(axis=1, keepdims=True)


def fit_patch_scorer(
    read: Callable[[np.ndarray], np.ndarray], targets: np.ndarray, epochs: int, seed: int
) -> PatchScorer:
    """Train with Adam. `read` gives the patch maps of some rows of `targets[study, concept]`."""
    targets, count = targets.astype(np.float32), len(targets)
    sample = read(np.arange(min(count, STUDIES_IN_STATISTICS)))
    frequencies = (targets.sum(axis=0) + 0.5) / (count + 1)
    scorer = PatchScorer(
        sample.mean(axis=(0, 1)),
        sample.std(axis=(0, 1)) + 1e-6,
        np.zeros((sample.shape[2], targets.shape[1]), np.float32),
        np.log(frequencies / (1 - frequencies)),
    )
    random, cuts = np.random.default_rng(seed), range(BATCH_SIZE, count, BATCH_SIZE)
    batches = [rows for _ in range(epochs) for rows in np.split(random.permutation(count), cuts)]
    weights = (scorer.kernel, scorer.bias)
    moments = [np.zeros((2, *weight.shape), np.float32) for weight in weights]
    with progress("Learning from patches", len(batches)) as advance:
        for step, rows in enumerate(batches, 1):
            for_kernel, for_bias = scorer.gradients(read(rows), targets[rows])
            gradients = (for_kernel + WEIGHT_DECAY * scorer.kernel, for_bias)
            for weight, gradient, own, rate in zip(weights, gradients, moments, RATES, strict=True):
                weight -= rate * _adam_direction(gradient, own, step)
            advance(1)
    return scorer


def _adam_direction(gradient: np.ndarray, moments: np.ndarray, step: int) -> np.ndarray:
    """Adam's update (Kingma and Ba 2015). The two `moments` are updated in place."""
    for moment, decay, value in zip(moments, DECAYS, (gradient, gradient**2), strict=True):
        moment += (1 - decay) * (value - moment)
    first, second = (one / (1 - decay**step) for one, decay in zip(moments, DECAYS, strict=True))
    return first / (np.sqrt(second) + 1e-8)
