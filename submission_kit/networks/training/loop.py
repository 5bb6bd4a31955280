"""The one training loop: seeded, resumable, and the same on one device or several."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from evaluator.errors import InputError
from submission_kit.networks import devices
from submission_kit.networks.layers import Tensor
from submission_kit.networks.training.checkpoints import Checkpoint, TrainingState
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.networks.training.logbook import Logbook
from submission_kit.networks.training.step import Batch, Mode, Objective, Update, training_step
from submission_kit.progress import note, progress
from submission_kit.store.folders import CHECKPOINT_SUFFIX

SECONDS_BETWEEN_CHECKPOINTS = 300


class Task(NamedTuple):
    """What there is to learn.

    Attributes:
        load: Makes the batch of some example numbers, with a generator for any augmentation.
        buckets: A number per example, such as its padded length, by which batches are grouped.
        load_ahead: Load the next batch during a step. Not for one that depends on the weights.
    """

    objective: Objective
    load: Callable[[np.ndarray, np.random.Generator], Batch]
    buckets: np.ndarray | None = None
    load_ahead: bool = True
    mode: Mode = "fused"


def train(
    network: keras.Model,
    task: Task,
    updates: Sequence[Update],
    regimen: TrainingConfig,
    *,
    folder: Path,
    identity: object,
    name: str = "training",
    validate: Callable[[], dict[str, float]] | None = None,
    score_to_beat: float | None = None,
    checkpoint_at_end: bool = False,
) -> History:
    """Train `network`, and return `epoch`, `loss` and the figures of `validate` for each epoch.

    Args:
        folder: Gets the TensorBoard logs, and a checkpoint to resume from.
        identity: The settings and data. A checkpoint with another `repr` of them is ignored.
        validate: Gives `dev_score`. If it gives `dev_loss` too, that is what measures progress.
        score_to_beat: The score of the starting weights, if they may stay the best.
        checkpoint_at_end: Leave the last epoch's state, for a longer training to go on from.
    """
    mode = "eager" if regimen.trial else task.mode
    step = training_step(task.objective, updates, regimen.passes, mode)
    variables = [*network.variables, *(v for u in updates for v in u.optimizer.variables)]
    digest = hashlib.sha256(repr((identity, replace(regimen, epochs=0))).encode()).hexdigest()
    checkpoint = Checkpoint(folder / f"{name}{CHECKPOINT_SUFFIX}", digest, variables)
    together = tf.distribute.has_strategy()
    if together:
        devices.copy_from_chief(checkpoint.path)
    starting_weights = [] if score_to_beat is None else network.get_weights()
    standing, best = checkpoint.restore() or (
        TrainingState(best_score=score_to_beat),
        starting_weights,
    )
    epochs = min(regimen.epochs, 1) if regimen.trial else regimen.epochs
    steps_left = (epochs - len(standing.history)) * regimen.steps_per_epoch - standing.step
    if steps_left and (standing.history or standing.step):
        note(f"{name}: resuming in epoch {len(standing.history) + 1}")

    saved = time.monotonic()
    with (
        progress(name, steps_left) as advance,
        closing(Logbook(name, folder, standing.history, steps_left)) as log,
    ):
        while (epoch := len(standing.history) + 1) <= epochs and not _stale(standing, regimen):
            started = time.monotonic()
            for batch, real in _batches(task, regimen, epoch, standing.step):
                _count_step(standing, *step(batch, real))
                advance(1)
                log.step(batch, time.monotonic() - started)
                if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                    checkpoint.save(standing, best)
                    saved = time.monotonic()
                started = time.monotonic()
            record = {"epoch": epoch, "loss": standing.loss / max(standing.count, 1)}
            if validate:
                record |= validate()
                score = -record["dev_loss"] if "dev_loss" in record else record["dev_score"]
                score = devices.from_chief(score) if together else score
                if standing.best_score is None or score >= standing.best_score:
                    standing.best_epoch, standing.best_score = epoch, score
                    best = network.get_weights() if regimen.keep_best else []
                elif regimen.plateau_factor != 1:
                    for update in updates:
                        update.optimizer.learning_rate *= regimen.plateau_factor
            standing.history.append(record)
            standing.step, standing.loss, standing.count = 0, 0.0, 0.0
            log.epoch(record)

    if checkpoint_at_end:
        checkpoint.save(standing, best)
    if best:
        network.set_weights(best)
    return standing.history


def _stale(standing: TrainingState, regimen: TrainingConfig) -> bool:
    since_best = len(standing.history) - standing.best_epoch
    return regimen.patience is not None and since_best >= regimen.patience


def _batches(
    task: Task, regimen: TrainingConfig, epoch: int, first_step: int
) -> Iterator[tuple[Batch, np.ndarray]]:
    """The rest of an epoch: each batch, and which of its rows are real."""
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    batches = regimen.batches(epoch, task.buckets)

    def load(step: int) -> tuple[Batch, np.ndarray]:
        examples, real = regimen.filled(batches[step], replicas)
        return task.load(examples, np.random.default_rng([regimen.seed, epoch, step + 1])), real

    steps = range(first_step, len(batches))
    if not (task.load_ahead and steps):
        yield from map(load, steps)
        return
    with ThreadPoolExecutor(1) as loader:
        loading = loader.submit(load, first_step)
        for step in steps[1:]:
            loaded, loading = loading.result(), loader.submit(load, step)
            yield loaded
        yield loading.result()


def _count_step(standing: TrainingState, loss: Tensor, count: Tensor) -> None:
    if not math.isfinite(loss):
        raise InputError(
            f"The loss became {float(loss)} in epoch {len(standing.history) + 1}. "
            "Lower the learning rate, or train in float32."
        )
    standing.step += 1
    standing.loss += float(loss)
    standing.count += float(count)
