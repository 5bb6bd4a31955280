"""How long a training lasts, and the order in which it sees its examples."""

import math
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

# For each epoch: `epoch`, `loss`, and `dev_score` and `dev_loss` if it was validated.
History = list[dict[str, float]]


class Limits(Protocol):
    """Bounds on every training of a run, as `Context.limits` holds them."""

    @property
    def epochs(self) -> int | None: ...
    @property
    def steps_per_epoch(self) -> int | None: ...
    @property
    def eager(self) -> bool: ...


@dataclass(frozen=True)
class TrainingConfig:
    """The length, batches and stopping rule of one training.

    Attributes:
        examples: How many there are to learn from.
        patience: Stop early after this many epochs without an improvement on dev.
        plateau_factor: Multiplies the learning rate after each such epoch.
        plateau_epochs: The epochs to treat so, in a training that has no dev set.
        keep_best: End with the weights of the best epoch, the later on a tie, and not of the last.
        score_to_beat: The dev score of the starting weights, if they may stay the best.
        drop_last: Leave out an epoch's incomplete batch.
        accumulation_steps: Accumulate each batch's gradient over this many parts, to save memory.
        max_steps_per_epoch: Cut each epoch short.
        eager: Do not compile the step.
    """

    examples: int
    epochs: int
    batch_size: int
    seed: int
    patience: int | None = None
    plateau_factor: float = 1.0
    plateau_epochs: tuple[int, ...] = ()
    keep_best: bool = True
    score_to_beat: float | None = None
    drop_last: bool = False
    accumulation_steps: int = 1
    max_steps_per_epoch: int | None = None
    eager: bool = False

    def within(self, limits: Limits) -> Self:
        return replace(
            self,
            epochs=min(self.epochs, limits.epochs or self.epochs),
            max_steps_per_epoch=limits.steps_per_epoch,
            eager=limits.eager,
        )

    def for_refit(self, history: History, examples: int) -> Self:
        """Repeat the training that gave `history` on more examples, with no dev set to steer it.

        It lasts as many epochs as the kept weights had, and lowers its rate after the same ones.
        """
        epochs = self.best_epoch(history) if self.keep_best else len(history)
        plateaus = (n for n in range(1, epochs) if self.best_epoch(history[:n]) < n)
        return replace(
            self,
            examples=examples,
            epochs=epochs,
            patience=None,
            plateau_epochs=tuple(plateaus),
            score_to_beat=None,
        )

    def best_epoch(self, history: History) -> int:
        """By `dev_loss` if there is one, and else by `dev_score`. 0 is the starting weights."""
        scores = [-math.inf if self.score_to_beat is None else self.score_to_beat]
        scores += [-row["dev_loss"] if "dev_loss" in row else row["dev_score"] for row in history]
        return max(reversed(range(len(scores))), key=scores.__getitem__)

    def is_finished(self, history: History) -> bool:
        if len(history) >= self.epochs:
            return True
        return (
            self.patience is not None and len(history) - self.best_epoch(history) >= self.patience
        )

    @property
    def steps_per_epoch(self) -> int:
        rounded = math.floor if self.drop_last else math.ceil
        steps = max(1, rounded(self.examples / self.batch_size))
        return min(steps, self.max_steps_per_epoch or steps)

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
        parts = self.accumulation_steps * replicas
        size = math.ceil(min(self.batch_size, self.examples) / parts) * parts
        return np.resize(examples, size), (np.arange(size) < len(examples)).astype(np.float32)
