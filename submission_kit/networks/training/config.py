"""How long a training lasts, and the order in which it sees its examples."""

import math
from dataclasses import dataclass

import numpy as np

TRIAL_STEPS = 2

# The figures of each epoch.
History = list[dict[str, float]]


@dataclass(frozen=True)
class TrainingConfig:
    """Attributes:
    patience: the number of epochs without progress on dev that ends the training.
    plateau_factor: multiplies the learning rate after each such epoch.
    keep_best: end with the weights of the best epoch, the later on a tie, and not of the last.
    drop_last: leave out an epoch's incomplete batch.
    passes: work through each batch in this many parts, which takes that much less memory.
    trial: take two steps, uncompiled.
    """

    examples: int
    epochs: int
    batch_size: int
    seed: int
    patience: int | None = None
    plateau_factor: float = 1.0
    keep_best: bool = True
    drop_last: bool = False
    passes: int = 1
    trial: bool = False

    @property
    def steps_per_epoch(self) -> int:
        rounded = math.floor if self.drop_last else math.ceil
        steps = max(1, rounded(self.examples / self.batch_size))
        return min(steps, TRIAL_STEPS) if self.trial else steps

    def batches(self, epoch: int, buckets: np.ndarray | None = None) -> list[np.ndarray]:
        """The examples of each step. With `buckets`, those in the same one share their batches."""
        generator = np.random.default_rng([self.seed, epoch])
        order = generator.permutation(self.examples)[: self.steps_per_epoch * self.batch_size]
        if buckets is not None:
            order = order[np.argsort(buckets[order], kind="stable")]
        batches = np.split(order, range(self.batch_size, len(order), self.batch_size))
        if buckets is None:
            return batches
        return [batches[position] for position in generator.permutation(len(batches))]

    def filled(self, examples: np.ndarray, replicas: int) -> tuple[np.ndarray, np.ndarray]:
        """A step's examples, repeated up to the one size that is compiled, and which are real."""
        parts = self.passes * replicas
        size = math.ceil(min(self.batch_size, self.examples) / parts) * parts
        return np.resize(examples, size), (np.arange(size) < len(examples)).astype(np.float32)
